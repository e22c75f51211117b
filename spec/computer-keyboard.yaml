# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:computer-keyboard/v1
summary: Keys that stay down between calls, and the keyboard's pace and layout.
description: |
  Each caller has its own held keys. They go up by themselves `max_hold_ms` after that caller last added to them, and when
  the computer is reset or stops.

params:
  type: object
  required: [tap_hold_ms, type_delay_ms, max_hold_ms, layouts]
  properties:
    tap_hold_ms: {$ref: "#/$defs/Range", description: What `tap_hold_ms` can be set to.}
    type_delay_ms: {$ref: "#/$defs/Range", description: What `type_delay_ms` can be set to.}
    max_hold_ms: {$ref: "#/$defs/Range", description: What `max_hold_ms` can be set to.}
    layouts: {type: array, items: {type: string}, description: What `layout` can be set to.}

constants:
  MAX_PACE_MS: {value: 1000, summary: The most that `tap_hold_ms` and `type_delay_ms` can be set to.}
  MAX_HOLD_MS: {value: 600000, summary: The most that `max_hold_ms` can be set to.}

methods:
  get:
    summary: Read the keyboard's settings.
    verb: GET
    effect: read
    response: {$ref: "#/$defs/KeyboardState"}
    errors: []
    examples:
      - request: {}
        response: {tap_hold_ms: 0, type_delay_ms: 0, layout: us, max_hold_ms: 10000}

  set:
    summary: Change some of the keyboard's settings for every caller.
    description: What is left out stays as it is. A change of layout takes a turn in the input queue.
    effect: write
    failure: internal
    request:
      type: object
      properties:
        tap_hold_ms: {$ref: "#/$defs/TapHoldMs", x-bounds: {maximum: tap_hold_ms.max}}
        type_delay_ms: {$ref: "#/$defs/TypeDelayMs", x-bounds: {maximum: type_delay_ms.max}}
        layout: {$ref: "#/$defs/Layout", x-bounds: {enum: layouts}, x-error: unsupported}
        max_hold_ms: {$ref: "#/$defs/MaxHoldMs", x-bounds: {maximum: max_hold_ms.max}}
    response: {$ref: "#/$defs/KeyboardState"}
    errors: [invalid_argument, unsupported, input_busy, device_unavailable]
    examples:
      - request: {type_delay_ms: 20}
        response: {tap_hold_ms: 0, type_delay_ms: 20, layout: us, max_hold_ms: 10000}

tools:
  computer_keyboard_down:
    summary: Press keys and keep them down.
    description: >-
      With `hold_ms` they go up after that long. Without it they stay down for your next calls, until
      computer_keyboard_up or a time limit, which the result states. For a shortcut, use computer_key.
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request:
      type: object
      required: [keys]
      properties:
        keys: {$ref: "computer.yaml#/$defs/Keys"}
        hold_ms: {type: integer, minimum: 0, description: Milliseconds to hold them for.}
        screenshot: {$ref: "computer.yaml#/$defs/ThenScreenshot"}
    response: {$ref: "computer.yaml#/$defs/InputResult"}
    errors: [invalid_argument, unsupported, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {keys: [Shift]}
        response: {summary: Holding Shift for at most 10000 ms., applied: "yes", delivery: foreground, others_since_frame: 0}
      - request: {keys: [ArrowRight], hold_ms: 50}
        response: {summary: Held ArrowRight for 50 ms., applied: "yes", delivery: foreground, others_since_frame: 0}

  computer_keyboard_up:
    summary: Release keys that computer_keyboard_down is holding.
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request:
      type: object
      properties:
        keys: {$ref: "computer.yaml#/$defs/Keys", description: "The keys to release. Default: all that you hold."}
        screenshot: {$ref: "computer.yaml#/$defs/ThenScreenshot"}
    response: {$ref: "computer.yaml#/$defs/InputResult"}
    errors: [invalid_argument, unsupported, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {keys: [Shift]}
        response: {summary: Released Shift., applied: "yes", delivery: foreground, others_since_frame: 0}

$defs:
  TapHoldMs: {type: integer, minimum: 0, description: How long a tapped key stays down.}
  TypeDelayMs: {type: integer, minimum: 0, description: The gap between typed characters.}
  MaxHoldMs: {type: integer, minimum: 0, description: "The longest `hold_ms`, and the time after which held keys go up."}
  Layout: {type: string, description: The keyboard layout.}
  Range:
    type: object
    description: Milliseconds, with both ends included.
    required: [min, max]
    properties:
      min: {type: integer, description: The least.}
      max: {type: integer, description: The most.}
  KeyboardState:
    type: object
    description: The keyboard's settings as they are now.
    required: [tap_hold_ms, type_delay_ms, layout, max_hold_ms]
    properties:
      tap_hold_ms: {$ref: "#/$defs/TapHoldMs"}
      type_delay_ms: {$ref: "#/$defs/TypeDelayMs"}
      layout: {$ref: "#/$defs/Layout"}
      max_hold_ms: {$ref: "#/$defs/MaxHoldMs"}
