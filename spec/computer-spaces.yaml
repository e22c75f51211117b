# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:computer-spaces/v1
summary: The coordinate space of calls that name none.
description: |
  In `frame` space a point is a pixel of its frame: 0 <= x < width. In `norm` space each axis runs from 0 to the scale,
  both ends included, whatever the frame's size. Set the default to the space that your model was trained in.

params:
  type: object
  properties:
    spaces:
      type: array
      items: {$ref: "computer.yaml#/$defs/Space"}
      default: [frame, norm]
      description: The spaces that calls can use.

methods:
  get:
    summary: Read the defaults.
    verb: GET
    effect: read
    response: {$ref: "#/$defs/Defaults"}
    errors: []
    examples:
      - request: {}
        response: {default_space: frame, default_norm_scale: 1000}

  set:
    summary: Change the defaults for every caller.
    description: The descriptions of the tools that take points follow at once, on the card and in `tools/list`.
    effect: write
    request:
      type: object
      required: [default_space]
      properties:
        default_space: {$ref: "computer.yaml#/$defs/Space"}
        default_norm_scale: {$ref: "computer.yaml#/$defs/NormScale", description: "The scale of norm space. Default: unchanged."}
    response: {$ref: "#/$defs/Defaults"}
    errors: [invalid_argument]
    examples:
      - request: {default_space: norm, default_norm_scale: 999}
        response: {default_space: norm, default_norm_scale: 999}

$defs:
  Defaults:
    type: object
    description: What a call gets when it names no space or no scale.
    required: [default_space, default_norm_scale]
    properties:
      default_space: {$ref: "computer.yaml#/$defs/Space"}
      default_norm_scale: {$ref: "computer.yaml#/$defs/NormScale"}
