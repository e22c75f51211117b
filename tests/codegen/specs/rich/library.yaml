extension: urn:acme:library/v1
summary: 'A "library" with {braces}, {{ doubled }} ones and a back\slash'
description: |
  Three quotes """ stay text, and so do {% raw %}, \N{DASH}, \x and a last quote: "
required: true

params:
  type: object
  required: [shelves]
  properties:
    shelves: {type: integer}
    languages: {type: array, items: {type: string}, default: [en]}

constants:
  LIMIT: {value: 3, summary: Ends in a backslash \}
  uri: {value: "a \"b\" \\ \n \0", summary: Named like something that the generator writes.}
  NOTHING: {value: [], summary: An empty list.}
  table: {value: {a: [1, 2], b: {}}, summary: A mapping.}

errors:
  overdue: {summary: The book is late., status: 409, retryable: true}
  not_implemented: {summary: Named like a builtin., status: 501}

methods:
  import:
    summary: Named like a keyword.
    request: {$ref: "#/$defs/Names"}
    response: {$ref: "#/$defs/Names"}
    errors: [overdue, lost, invalid_argument]
  list:
    summary: Named like a builtin.
    verb: GET
    effect: read
    response:
      type: object
      required: [books]
      properties:
        books: {type: array, items: {$ref: "request.yaml#/$defs/Book"}}
  lend:
    summary: Uses a request of another file.
    needs: lending
    since: "1.1"
    deprecated: Use `import`.
    endpoint: /lend
    failure: lost
    request: {$ref: "request.yaml#/$defs/Book"}
  configure:
    summary: Has every kind of default.
    request: {$ref: "#/$defs/Defaults"}
    response: {$ref: "#/$defs/Defaults"}
  amend:
    summary: Tells absent from null.
    verb: PATCH
    request: {$ref: "#/$defs/Presence"}
    response: {$ref: "#/$defs/Presence"}

tools:
  library_look:
    summary: Look at a shelf.
    description: 'It prints {this} and "that", in a description that is much too long to fit on one line of the generated module, C:\new'
    live_description: "There are {count} of {object}, and {these braces} stay."
    effect: read
    hidden: true
    annotations: {title: Look}
    request:
      type: object
      properties:
        shelf: {type: integer, x-bounds: {maximum: shelves}, x-error: overdue}
        path: {$ref: "deskspec:core#/$defs/RelativePath"}
    response:
      type: object
      x-image: true
      x-text: caption
      required: [caption]
      properties:
        caption: {type: string}
        image: {$ref: "#/$defs/Image"}

rpc:
  shelf/fill:
    summary: Takes the core's parts.
    request:
      type: object
      required: [parts]
      properties:
        parts: {type: array, items: {$ref: "deskspec:core#/$defs/Part"}}
        card: {$ref: "deskspec:core#/$defs/Card"}

$defs:
  Names:
    type: object
    properties:
      from: {type: string}
      class: {type: string}
      None: {type: string}
      self: {type: string}
      cls: {type: string}
      str: {type: string}
      int: {type: integer}
      type: {type: string}
      dict: {type: object}
      list: {type: array, items: {type: string}}
      model_config: {type: string}
      model_name: {type: string}
      schema: {type: string}
      json: {type: string}
      to_wire: {type: string}
      _private: {type: string}
      __init__: {type: string}
      mimeType: {type: string}
      content-length: {type: integer}
      2fa: {type: boolean}
      "@id": {type: string}
      $ref: {type: string}
      properties: {type: string}
      x-error: {type: string}
      "*": {type: string}
      "": {type: string}
      größe: {type: number}
      'say "hi"': {type: string}
      y: {enum: [NO, on, off]}

  Presence:
    type: object
    required: [needed, needed_or_null]
    properties:
      needed: {type: string}
      needed_or_null: {type: [string, "null"]}
      optional: {type: string}
      optional_or_null: {type: [string, "null"]}
      renamedOrNull: {anyOf: [{$ref: "#/$defs/Image"}, {type: "null"}]}
      mood: {$ref: "#/$defs/Mood"}
      anything: {}
      only_null: {type: "null"}

  Defaults:
    type: object
    properties:
      text: {type: string, default: "a \"b\" \\ {c}"}
      blank: {type: string, default: ""}
      zero: {type: integer, default: 0}
      whole: {type: integer, default: 2.0}
      ratio: {type: number, default: 0.5}
      flag: {type: boolean, default: false}
      nothing: {type: [string, "null"], default: null}
      something: {type: [string, "null"], default: x}
      colour: {$ref: "#/$defs/Colour", default: red}
      tags: {type: array, items: {type: string}, default: [a]}
      counts: {type: object, additionalProperties: {type: integer}, default: {a: 1}}
      cover: {$ref: "#/$defs/Image", default: {mimeType: image/png}}
      either: {type: [string, integer], default: 1}

  Shapes:
    type: object
    properties:
      shape: {$ref: "#/$defs/Shape"}
      size: {$ref: "#/$defs/Size"}
      palette: {type: object, additionalProperties: {type: array, items: {$ref: "#/$defs/Colour"}}}
      rows:
        type: array
        items:
          type: object
          properties:
            cells: {type: object, additionalProperties: {type: object, properties: {width: {type: integer}}}}
      either_field:
        type: object
        properties: {a: {type: string}, b: {type: string}}
        oneOf: [{required: [a]}, {required: [b]}]
      step: {enum: [0.5, 1, 2]}
      tree: {$ref: "#/$defs/Tree"}
      context: {$ref: "#/$defs/Context"}
      model: {$ref: "#/$defs/Model"}
  Shape:
    oneOf:
      - {type: object, required: [kind, radius], properties: {kind: {const: circle}, radius: {type: number}}}
      - {type: object, required: [kind, side], properties: {kind: {const: square}, side: {type: number}}}
  Size: {anyOf: [{enum: [small, large]}, {type: array, items: {type: integer}}]}
  Colour: {type: string, enum: [red, green], description: "A colour."}
  Mood: {enum: [calm, null]}
  Tree:
    description: A cycle with no model in it.
    anyOf: [{type: string}, {type: array, items: {$ref: "#/$defs/Tree"}}]

  Author:
    type: object
    required: [name]
    properties:
      name: {type: string}
      books: {type: array, items: {$ref: "request.yaml#/$defs/Book"}}

  Context: {type: object, properties: {role: {type: integer}}}
  Model: {type: object, properties: {parent: {$ref: "#/$defs/Model"}}}
  Image: {type: object, required: [mimeType], properties: {mimeType: {type: string}}}
  Any: {type: string}
  Literal: {type: integer}
  Operation: {type: object, properties: {}}
