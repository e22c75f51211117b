extension: urn:test:lamp/v1
summary: A lamp that shows what the server does with any spec.

params:
  type: object
  properties:
    max_level: {type: integer, default: 9, description: The brightest level.}
    colours: {type: array, items: {type: string}, default: [white, red], description: What it can shine in.}

errors:
  burnt_out: {status: 410, applied: unknown, summary: The bulb is gone.}

methods:
  get:
    summary: Give the arguments back.
    verb: GET
    effect: read
    request: {$ref: "#/$defs/Arguments"}
    response: {$ref: "#/$defs/Echo"}
  set:
    summary: Give the arguments back.
    request: {$ref: "#/$defs/Arguments"}
    response: {$ref: "#/$defs/Echo"}
    errors: [burnt_out]
  polish:
    summary: Only some lamps can be polished.
    needs: polishing

tools:
  lamp_adjust:
    summary: Give the arguments back.
    live_description: It has been called {calls} times.
    request: {$ref: "#/$defs/Arguments"}
    response: {$ref: "#/$defs/Echo"}
    errors: [burnt_out]
  lamp_unscrew:
    summary: Not for everyone.
    hidden: true
  lamp_hold:
    summary: Never answers.

$defs:
  Arguments:
    type: object
    properties:
      level: {type: integer, minimum: 0, x-bounds: {maximum: max_level}}
      colour: {type: string, x-bounds: {enum: colours}, x-error: unsupported, x-blank-is-absent: true}
      angle: {type: number}
      label: {type: string}
      dim: {type: boolean, default: false}
      spot: {type: array, items: {type: number}}
  Echo:
    type: object
    required: [arguments, role]
    properties:
      arguments: {$ref: "#/$defs/Arguments"}
      role: {type: string}
