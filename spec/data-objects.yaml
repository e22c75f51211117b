# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:data-objects/v1
summary: Files on the data plane have paths, and may travel through an object store.
description: |
  A declaration only. It says that `data/get` accepts `write_namespace`. A file part carries a Marker in its `metadata`,
  under this extension's URI.

  A grant is a signed request to an object store. Each attempt sends the grant's `headers`, verifies TLS and follows no
  redirect. There are at most three attempts, and `expires_at` is tested before each. A grant's URL, fields and headers,
  and the store's replies, stay out of logs and messages.

constants:
  STAGING_PATH_HEADER:
    value: AgentEnv-Staging-Path
    summary: >-
      Among a grant's headers, a path that the URL's path ends with. If a local port is known, the request goes to that
      path on `http://127.0.0.1:<port>`, and to the grant's URL only if nothing listens there.
  STAGING_PORT_VARIABLE: {value: A2A_PORT, summary: The environment variable that gives the local port for staging.}
  MAX_INLINE_BYTES: {value: 33554432, summary: "The most bytes in an inline `data/get`, which is held in memory about four times over."}
  MAX_INLINE_FILES: {value: 10000, summary: "The most files in an inline `data/get`. Empty files cost memory too."}
  MAX_URL_BYTES: {value: 1073741824, summary: "The largest file that `data/add` fetches from a plain `file.uri`, once decoded."}
  MAX_S3_UPLOAD_BYTES: {value: 5368709120, summary: The largest file that Amazon S3 takes in one PUT or POST.}

$defs:
  Marker:
    $comment: Travels in a file part's `metadata`.
    description: Where a file belongs.
    type: object
    required: [path]
    properties:
      path: {$ref: "core.yaml#/$defs/RelativePath"}
      read: {$ref: "#/$defs/ReadObject", description: "On `data/add`, where to fetch the content. It overrides the part's `file`."}
      size_bytes: {type: integer, minimum: 0, description: "With `list_only`, the file's size."}
      draft: {type: string, description: "On `data/add`, a draft of `files/v1` as the content. It overrides `read` and the part's `file`. Only deskspec has this."}
      executable: {type: boolean, description: "On `data/add`, true lets whoever may read the file run it. Only deskspec heeds it."}

  ReadObject:
    $comment: For the code that moves objects, and for other extensions to refer to.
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

  WriteObject:
    $comment: For the code that moves objects, and for other extensions to refer to.
    description: Where to upload one object.
    type: object
    additionalProperties: false
    required: [media_type, max_bytes, write]
    properties:
      media_type: {$ref: "#/$defs/MediaType"}
      max_bytes: {type: integer, minimum: 1, description: The largest file that may be sent.}
      write: {$ref: "#/$defs/HttpPutGrant"}

  HttpPutGrant:
    description: A signed URL to PUT the raw bytes to. `Content-Type` and `Content-Length` are added unless it sets them.
    type: object
    additionalProperties: false
    required: [kind, url, expires_at]
    properties:
      kind: {type: string, const: http-put, description: Tells the grants apart.}
      url: {$ref: "core.yaml#/$defs/HttpsUrl"}
      expires_at: {$ref: "core.yaml#/$defs/Timestamp"}
      headers: {$ref: "core.yaml#/$defs/Headers"}

  Uploaded:
    $comment: For the code that moves objects, and for other extensions to refer to.
    description: What an upload sent.
    type: object
    additionalProperties: false
    required: [size_bytes]
    properties:
      size_bytes: {type: integer, minimum: 0, description: Its size.}
      sha256: {$ref: "#/$defs/Sha256"}

  MediaType:
    description: "`type/subtype`, without parameters or a wildcard."
    type: string
    pattern: "^[A-Za-z0-9!#$&^_.+|~-]+/[A-Za-z0-9!#$&^_.+|~-]+$"

  Sha256:
    description: A SHA-256 hash, as 64 lower-case hex digits.
    type: string
    pattern: "^[0-9a-f]{64}$"
