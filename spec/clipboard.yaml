# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:deskspec:clipboard/v1
summary: Read and write the clipboard's text.
description: |
  The methods are for the controller. The tools do the same for agents, and are hidden until the controller enables them
  by name. Writing takes a turn in the input queue. Text is kept exactly, line ends included.

params:
  type: object
  required: [selections, max_text_bytes]
  properties:
    selections: {type: array, items: {$ref: "#/$defs/Selection"}, description: What `selection` can be.}
    max_text_bytes: {type: integer, description: "The longest text that can be read or written, in bytes of UTF-8."}

constants:
  MAX_TEXT_BYTES: {value: 8388608, summary: "The longest text. With every byte escaped in JSON, it still fits a request."}
  READ_TIMEOUT_S: {value: 5, summary: "How long the app that copied has to hand its text over, unless a call says."}

errors:
  clipboard_too_large: {status: 413, summary: The text is longer than `max_text_bytes`.}

methods:
  read:
    summary: Read the clipboard.
    verb: GET
    effect: read
    failure: internal
    request:
      type: object
      properties:
        selection: {$ref: "#/$defs/Selection", default: clipboard, x-bounds: {enum: selections}, x-error: unsupported}
        timeout_s:
          type: number
          exclusiveMinimum: 0
          maximum: 60
          description: "How long the app that copied has to hand all of its text over. Default: `READ_TIMEOUT_S`."
    response: {$ref: "#/$defs/Content"}
    errors: [invalid_argument, unsupported, clipboard_too_large, timeout, limit_exceeded, device_unavailable]
    examples:
      - request: {}
        response: {kind: text, text: Order 1042}
      - summary: After an image was copied.
        request: {timeout_s: 1}
        response: {kind: other, formats: [image/png]}

  write:
    summary: Put text on the clipboard.
    description: It can be pasted until something else is copied, or the desktop is reset or stops.
    effect: write
    failure: internal
    request:
      type: object
      required: [text]
      properties:
        text: {$ref: "#/$defs/Text"}
        selection: {$ref: "#/$defs/Selection", default: clipboard, x-bounds: {enum: selections}, x-error: unsupported}
    response: {$ref: "#/$defs/Written"}
    errors: [invalid_argument, unsupported, clipboard_too_large, input_busy, device_unavailable]
    examples:
      - request: {text: Order 1042}
        response: {length: 10}

tools:
  computer_clipboard_read:
    summary: Read the text that was last copied.
    python_name: agent_read
    hidden: true
    effect: read
    annotations: {openWorldHint: false}
    failure: internal
    request:
      type: object
      properties:
        max_length: {type: integer, minimum: 1, default: 20000, description: The most characters to return.}
    response: {$ref: "#/$defs/Content"}
    errors: [invalid_argument, clipboard_too_large, timeout, limit_exceeded, device_unavailable]
    examples:
      - request: {max_length: 5}
        response: {kind: text, text: Order, truncated: true}

  computer_clipboard_write:
    summary: Put text on the clipboard, in place of what is there.
    description: It pastes nothing. To do that, press the app's shortcut for pasting.
    python_name: agent_write
    hidden: true
    effect: write
    annotations: {destructiveHint: true, openWorldHint: false}
    failure: internal
    request:
      type: object
      required: [text]
      properties:
        text: {$ref: "#/$defs/Text"}
    response: {$ref: "#/$defs/Written"}
    errors: [invalid_argument, clipboard_too_large, input_busy, device_unavailable]
    examples:
      - request: {text: Order 1042}
        response: {length: 10}

$defs:
  Selection:
    type: string
    enum: [clipboard, primary]
    description: "Which clipboard. `primary` is X11's last selected text, which the middle button pastes."
  Text: {type: string, description: The text to paste.}
  Content:
    type: object
    description: What the clipboard holds.
    required: [kind]
    properties:
      kind: {type: string, enum: [text, empty, other], description: "`other` is something with no text, such as an image."}
      text: {type: string, description: "For `text`: the text. Bytes that an app wrongly calls UTF-8 become U+FFFD."}
      truncated: {type: boolean, description: True if the text was cut at the tool's `max_length`.}
      formats: {type: array, items: {type: string}, description: "For `other`: the formats on offer."}
  Written:
    type: object
    description: The text is on the clipboard.
    required: [length]
    properties:
      length: {type: integer, description: How many code points it has.}
