# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:computer-display/v1
summary: The screen's size and scale.

params:
  type: object
  required: [modes]
  properties:
    modes: {$ref: "#/$defs/Modes"}

methods:
  get:
    summary: Read the display.
    verb: GET
    effect: read
    failure: internal
    response: {$ref: "#/$defs/DisplayState"}
    errors: [device_unavailable]
    examples:
      - request: {}
        response: {width: 1280, height: 800, scale: 1, modes: [[1280, 800], [1024, 768]]}

  set:
    summary: Change the display to one of its modes.
    description: It takes a turn in the input queue. Frames of another size or scale are stale until that is set again.
    needs: modes
    effect: write
    failure: internal
    request:
      type: object
      required: [width, height]
      properties:
        width: {type: integer, minimum: 1, description: The mode's width in screen units.}
        height: {type: integer, minimum: 1, description: The mode's height in screen units.}
        scale: {type: number, exclusiveMinimum: 0, description: "Pixels to one screen unit. Default: unchanged."}
    response: {$ref: "#/$defs/DisplayState"}
    errors: [invalid_argument, unsupported, input_busy, device_unavailable]
    examples:
      - request: {width: 1024, height: 768}
        response: {width: 1024, height: 768, scale: 1, modes: [[1280, 800], [1024, 768]]}

$defs:
  Modes:
    type: array
    items: {type: array, items: {type: integer}, minItems: 2, maxItems: 2}
    description: The sizes that can be set, each [width, height]. A fixed display has none.
  DisplayState:
    type: object
    description: The display as it is now.
    required: [width, height, scale, modes]
    properties:
      width: {type: integer, description: Its width in screen units.}
      height: {type: integer, description: Its height in screen units.}
      scale: {type: number, description: Pixels of a capture to one screen unit.}
      modes: {$ref: "#/$defs/Modes"}
