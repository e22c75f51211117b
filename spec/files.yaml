# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:deskspec:files/v1
summary: Files of any size and number, in and out of the home, a piece at a time.
description: |
  The Python client's `download` and `upload` are built on this. A transfer that is under way has an id, which each reply
  replaces. A reset ends every transfer.

constants:
  PIECE_BYTES: {value: 2097152, summary: "The most content in one reply of `read`, and what the client sends in one `append`."}
  MAX_PIECES: {value: 1000, summary: The most pieces in one reply of `read`.}
  MAX_TRANSFERS: {value: 128, summary: "How many reads, and how many drafts, may be under way. The one that has waited longest is ended."}
  IDLE_S: {value: 300, summary: How long a transfer waits for its next call.}

methods:
  read:
    summary: Read the regular files and the folders under some paths, in sorted order.
    description: |
      Call it again with each reply's `cursor`, until a reply has none. A file's pieces come in order, and it is read as
      far as it went when its turn came. Nothing that is in a folder makes this fail.
    effect: read
    request:
      type: object
      properties:
        paths:
          type: array
          items: {type: string}
          description: "Files or folders, relative to the home. Default: the data paths."
        missing_ok:
          type: boolean
          description: >-
            Let any path be missing. Otherwise only those may be that a program could have removed: the data paths, and
            what the seed, a snapshot or `data/add` put there.
        cursor: {$ref: "#/$defs/TransferId", description: "Go on from the last reply. The other fields are then ignored."}
    response:
      type: object
      required: [pieces]
      properties:
        pieces: {type: array, items: {$ref: "#/$defs/Piece"}, description: The next pieces. There may be none.}
        cursor: {$ref: "#/$defs/TransferId", description: Absent once every file has been given.}
    errors: [invalid_argument, target_unavailable, invalid_transfer]
    examples:
      - request: {paths: [my notes], missing_ok: true}
        response:
          pieces:
            - {path: my%20notes/hi.txt, offset: 0, bytes: aGk=, size: 2}

  append:
    summary: Add to a draft, which is a file with no name yet.
    description: "`data/add` puts it in place, given its id as a marker's `draft`."
    effect: write
    request:
      type: object
      required: [bytes]
      properties:
        bytes: {type: string, contentEncoding: base64, description: "Standard base64, padded, without white space."}
        draft: {$ref: "#/$defs/TransferId", description: "From the last reply. Default: a new, empty draft."}
    response:
      type: object
      required: [draft]
      properties:
        draft: {$ref: "#/$defs/TransferId", description: The draft's id from now on.}
    errors: [invalid_argument, invalid_transfer, disk_full]
    examples:
      - request: {bytes: aGk=}
        response: {draft: 5f3a9c0d1e2b4a67}

  make_folders:
    summary: Make folders, with their parents. `data/add` makes only those that hold a file.
    description: A folder that is there already is left as it is. After a failure, the earlier ones stay.
    effect: write
    request:
      type: object
      required: [paths]
      properties:
        paths: {type: array, items: {$ref: "core.yaml#/$defs/RelativePath"}, description: Relative to the home.}
    response:
      type: object
      properties: {}
    errors: [invalid_argument, invalid_transfer, disk_full]
    examples:
      - request: {paths: [Documents/Sorted]}
        response: {}

$defs:
  TransferId: {type: string, maxLength: 100, description: Names a transfer for one call.}

  Piece:
    description: A stretch of a file, or a folder. What no piece covers is a hole, which reads as zeros.
    type: object
    required: [path, offset, bytes]
    properties:
      path: {type: string, description: "The file's path in the home, percent-encoded, since a name may be any bytes."}
      offset: {type: integer, minimum: 0, description: Where in the file it begins.}
      bytes: {type: string, contentEncoding: base64, description: Its content. It may be empty.}
      size: {type: integer, minimum: 0, description: "The file's size. Its last piece has this, and no other."}
      executable: {type: boolean, description: On the last piece of a file that its owner may run.}
      folder: {type: boolean, description: "The path is a folder, which comes before what it holds."}
      too_deep: {type: boolean, description: On a folder whose content lies too deep to be read.}
      same_as: {type: string, description: "The `path` of an earlier file that this is a link to, in place of its content."}
