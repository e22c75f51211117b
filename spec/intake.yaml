# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:intake/v1
summary: The forms of data that this environment loads and exports.
description: A declaration only. Servers don't enforce it, and an empty one claims nothing.

params:
  type: object
  properties:
    add: {type: array, items: {$ref: "#/$defs/Format"}, description: "What `data/add` takes."}
    get: {type: array, items: {$ref: "#/$defs/Format"}, description: "What `data/get` gives."}

$defs:
  Format:
    description: One form of data.
    type: object
    required: [part, format]
    properties:
      part: {type: string, enum: [data, file, text], description: The kind of part that carries it.}
      format: {type: string, description: "An open set: `json`, `csv`, `zip-bundle`, `file-tree`."}
      mimeTypes: {type: array, items: {type: string}, description: Media types that select this format.}
      load: {type: string, enum: [additive, replace], description: What loading does to the data that is there.}
      bundleLayout: {type: string, description: "The name of a layout convention, such as `data-json+root/v1`."}
      tables: {type: object, additionalProperties: {type: object}, description: The JSON Schema of each collection's rows.}
