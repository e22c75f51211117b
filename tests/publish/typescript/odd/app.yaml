extension: urn:test:odd/v1
summary: "Named like the client's own method. */ throw new Error('ran'); /* `${x}` \\ \u2028 @deprecated"

constants:
  TRICKY: {value: {__proto__: {a: 1}, text: "*/ `${x}` \\ \" ' \u2028"}, summary: "@ts-ignore"}
  NOTHING: {value: null, summary: It can't be `as const`.}

methods:
  then:
    summary: Would make its client a promise.
    deprecated: "*/ Not\nat all."
    request: {$ref: "#/$defs/Promise"}
    response: {$ref: "#/$defs/Promise"}
  constructor:
    summary: Borrows from a file of deskspec's other than the core.
    request:
      type: object
      additionalProperties: true
      properties:
        level: {type: integer, description: "*/", default: -1}
        note: {type: string, default: "*/"}
    response:
      type: object
      properties:
        display: {$ref: "deskspec:computer#/$defs/Display"}
        own: {$ref: "core.yaml#/$defs/Card"}
  step_1: {summary: No capital can stand for its underscore.}

$defs:
  Promise: {type: object, properties: {new: {type: string}}}
