# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:computer-pointer/v1
summary: A pointer that moves, presses and releases in separate calls.
description: A button stays down until it is released, the computer is reset or stops, or 5 minutes have passed.

params:
  type: object
  required: [buttons]
  properties:
    buttons:
      type: array
      items: {$ref: "computer.yaml#/$defs/Button"}
      description: The mouse buttons that exist.
    kinds:
      type: array
      items: {$ref: "#/$defs/Kind"}
      default: [foreground]
      description: The kinds of pointer that exist.

constants:
  MAX_BUTTON_HOLD_S: {value: 300, summary: A held button goes up by itself after this long. It outlasts a model's turn.}

tools:
  computer_pointer_move:
    summary: Move the pointer to a point of a screenshot without clicking, as for hovering.
    live_description: "The default space is {default_space}."
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request:
      type: object
      required: [x, y]
      properties:
        x: {$ref: "computer.yaml#/$defs/X"}
        y: {$ref: "computer.yaml#/$defs/Y"}
        screenshot: {$ref: "computer.yaml#/$defs/ThenScreenshot"}
        frame_id: {$ref: "computer.yaml#/$defs/FrameChoice"}
        space: {$ref: "computer.yaml#/$defs/Space"}
        norm_scale: {$ref: "computer.yaml#/$defs/NormScale"}
    response: {$ref: "computer.yaml#/$defs/InputResult"}
    errors: [invalid_argument, out_of_bounds, stale_frame, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {x: 200, y: 120}
        response: {summary: Moved the pointer., applied: "yes", delivery: foreground, others_since_frame: 0}

  computer_pointer_down:
    summary: Press a mouse button and keep it down until computer_pointer_up.
    description: With `x` and `y`, move there first. For a plain drag, use computer_drag.
    live_description: "The default space is {default_space}."
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request: {$ref: "#/$defs/ButtonRequest"}
    response: {$ref: "computer.yaml#/$defs/InputResult"}
    errors: [invalid_argument, out_of_bounds, stale_frame, unsupported, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {x: 200, y: 120}
        response: {summary: Holding the left button., applied: "yes", delivery: foreground, others_since_frame: 0}

  computer_pointer_up:
    summary: Release a mouse button.
    description: With `x` and `y`, move there first.
    live_description: "The default space is {default_space}."
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request: {$ref: "#/$defs/ButtonRequest"}
    response: {$ref: "computer.yaml#/$defs/InputResult"}
    errors: [invalid_argument, out_of_bounds, stale_frame, unsupported, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {}
        response: {summary: Released the left button., applied: "yes", delivery: foreground, others_since_frame: 0}

  computer_pointer_position:
    summary: Find where the pointer is. Screenshots don't show it.
    effect: read
    annotations: {openWorldHint: false}
    request:
      type: object
      properties:
        frame_id: {$ref: "computer.yaml#/$defs/FrameChoice", description: "The frame to give it in. Default: your latest."}
    response:
      type: object
      x-text: summary
      required: [summary, screen]
      properties:
        summary: {$ref: "computer.yaml#/$defs/Summary"}
        screen: {$ref: "#/$defs/ScreenPoint"}
        frame_id: {type: string, description: "The frame that `x` and `y` are in. Left out, with them, if there is none yet."}
        x: {type: integer, description: Pixels from the frame's left edge. It may be negative.}
        y: {type: integer, description: Pixels from the frame's top edge. It may be negative.}
        inside_frame: {type: boolean, description: Whether the frame shows that point.}
    errors: [stale_frame, device_unavailable]
    examples:
      - request: {}
        response:
          summary: The pointer is at pixel (200, 120) of frame f1.
          screen: {x: 200, y: 120}
          frame_id: f1
          x: 200
          y: 120
          inside_frame: true

  computer_pointer_list:
    summary: List the pointers.
    python_name: list_pointers
    effect: read
    annotations: {openWorldHint: false}
    response:
      type: object
      x-text: summary
      required: [summary, pointers]
      properties:
        summary: {$ref: "computer.yaml#/$defs/Summary"}
        pointers: {type: array, items: {$ref: "#/$defs/PointerEntry"}, description: Every pointer.}
    errors: []
    examples:
      - request: {}
        response:
          summary: There is one pointer, the system's own.
          pointers: [{id: default, kind: foreground, label: System pointer, default: true}]

$defs:
  ButtonRequest:
    type: object
    description: A button, and where to move first. Without `x` and `y` the pointer stays where it is.
    properties:
      button: {$ref: "computer.yaml#/$defs/ButtonChoice"}
      x: {$ref: "computer.yaml#/$defs/X"}
      y: {$ref: "computer.yaml#/$defs/Y"}
      screenshot: {$ref: "computer.yaml#/$defs/ThenScreenshot"}
      frame_id: {$ref: "computer.yaml#/$defs/FrameChoice"}
      space: {$ref: "computer.yaml#/$defs/Space"}
      norm_scale: {$ref: "computer.yaml#/$defs/NormScale"}
  Kind:
    type: string
    enum: [foreground, background]
    description: A foreground pointer is the one that a person at the screen would move.
  ScreenPoint:
    type: object
    description: A place on the whole screen.
    required: [x, y]
    properties:
      x: {type: integer, description: Screen units from the left edge.}
      y: {type: integer, description: Screen units from the top edge.}
  PointerEntry:
    type: object
    description: One pointer.
    required: [id, kind, label, default]
    properties:
      id: {type: string, description: Its id.}
      kind: {$ref: "#/$defs/Kind"}
      label: {type: string, description: Its name for people.}
      default: {type: boolean, description: Whether the tools move this one.}
