summary: Shared definitions, in a cycle with the library's, in a file named like a client's variable.

errors:
  lost: {summary: The book is gone., status: 404, applied: unknown}

$defs:
  Book:
    type: object
    required: [title]
    properties:
      title: {type: string}
      author: {$ref: "library.yaml#/$defs/Author"}
      sequel: {$ref: "#/$defs/Book"}
      binding: {type: object, properties: {colour: {$ref: "library.yaml#/$defs/Colour"}}}
