extension: urn:acme:door/v1
summary: A door.

params:
  type: object
  required: [widest, locks, weight_kg]
  properties:
    widest: {type: integer, examples: [90], description: The widest angle.}
    colour: {type: string, default: red, description: Its paint.}
    locks: {type: array, items: {type: string, enum: [top, bottom]}, description: Its locks.}
    weight_kg: {type: number, exclusiveMinimum: 5, description: How heavy it is.}

methods:
  open:
    summary: Open the door.
    request:
      type: object
      required: [angle]
      properties:
        angle: {type: integer, x-bounds: {maximum: widest}, description: In degrees.}
        force: {type: number, default: 10, x-bounds: {maximum: weight_kg}, description: How hard to push.}
    response:
      type: object
      required: [state]
      properties:
        state: {type: string, description: How it stands.}
        at: {$ref: "deskspec:core#/$defs/Timestamp"}
    examples:
      - {request: {angle: 90}, response: {state: wide, at: "2030-01-01T00:00:00Z"}}
      - {request: {angle: 5}, response: {state: ajar}}
  slam:
    summary: Slam the door.

tools:
  door_peep:
    summary: Look through the door.
    response:
      type: object
      x-image: true
      properties:
        width: {type: integer, description: In pixels.}
        height: {type: integer, description: In pixels.}
    examples:
      - response: {width: 30, height: 20}
