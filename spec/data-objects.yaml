extension: urn:agentenv:data-objects/v1
summary: Files on the data plane have paths, and may travel through an object store.
description: |
  A declaration only. It says that `data/get` accepts `write_namespace`. A file part carries a Marker in its `metadata`,
  under this extension's URI.

$defs:
  Marker:
    description: Where a file belongs.
    type: object
    required: [path]
    properties:
      path: {$ref: "core.yaml#/$defs/RelativePath"}
      read: {$ref: "#/$defs/ReadObject", description: "On `data/add`, where to fetch the content. It overrides the part's `file`."}

  ReadObject:
    description: An object to download, and what it must turn out to be.
    type: object
    additionalProperties: false
    required: [media_type, max_bytes, read]
    properties:
      media_type: {$ref: "#/$defs/MediaType"}
      max_bytes: {type: integer, minimum: 1, description: The download stops past this size.}
      size_bytes: {type: integer, minimum: 0, description: "Its exact size, at most `max_bytes`."}
      sha256: {$ref: "#/$defs/Sha256"}
      read: {$ref: "#/$defs/HttpGetGrant"}

  HttpGetGrant:
    description: A signed URL to GET. Redirects from it are not followed.
    type: object
    additionalProperties: false
    required: [kind, url, expires_at]
    properties:
      kind: {type: string, const: http-get, description: Tells the grants apart.}
      url: {$ref: "core.yaml#/$defs/HttpsUrl"}
      expires_at: {$ref: "core.yaml#/$defs/Timestamp"}
      headers: {$ref: "core.yaml#/$defs/Headers"}

  MediaType:
    description: "`type/subtype`, without parameters or a wildcard."
    type: string
    pattern: "^[A-Za-z0-9!#$&^_.+|~-]+/[A-Za-z0-9!#$&^_.+|~-]+$"

  Sha256:
    description: A SHA-256 hash, as 64 lower-case hex digits.
    type: string
    pattern: "^[0-9a-f]{64}$"
