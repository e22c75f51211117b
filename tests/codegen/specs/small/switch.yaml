extension: urn:acme:switch/v1
summary: A switch on a wall.

params:
  type: object
  properties:
    max_level: {type: integer, default: 9, description: The highest level.}

methods:
  set:
    summary: Turn it to a level.
    effect: write
    request:
      type: object
      required: [level]
      properties:
        level: {type: integer, minimum: 0, x-bounds: {maximum: max_level}, description: 0 is off.}
    response: {$ref: "#/$defs/State"}
    errors: [invalid_argument]
    examples:
      - request: {level: 3}
        response: {power: on, level: 3}

$defs:
  State:
    type: object
    required: [power, level]
    properties:
      power: {type: string, enum: [on, off]}
      level: {type: integer}
