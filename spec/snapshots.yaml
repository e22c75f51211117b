# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:deskspec:snapshots/v1
summary: Save the home under a name, and reset the computer to it.
description: |
  A snapshot holds the home's files, folders and links, and no running program. A computer serves this extension when
  it serves `data/reset`. Snapshots lie outside the home.

constants:
  SNAPSHOT_VERSION: {value: 1, summary: The `version` in a stored snapshot's `NAME.json`.}

methods:
  save:
    summary: Save the home as it is now, in place of any snapshot of that name.
    description: |
      The desktop's programs are asked to end first, so that their files are whole. Afterwards the computer is as after
      a `restore` of this snapshot, but recordings go on. After a failed reset it is refused, since the home is in
      no known state. A save that fails leaves no snapshot, and an earlier one of that name as it was.
    request:
      type: object
      required: [name]
      properties:
        name: {$ref: "#/$defs/Name"}
    response: {$ref: "#/$defs/Snapshot"}
    errors: [invalid_argument, device_unavailable, disk_full, reset_failed]
    examples:
      - request: {name: signed-in}
        response: {name: signed-in, saved_at: "2030-01-01T12:00:00Z", files: 212, bytes: 5242880}

  list:
    summary: List the snapshots, by name.
    effect: read
    response:
      type: object
      required: [snapshots]
      properties:
        snapshots: {type: array, items: {$ref: "#/$defs/Snapshot"}, description: Those that this server can restore.}
    examples:
      - request: {}
        response: {snapshots: [{name: signed-in, saved_at: "2030-01-01T12:00:00Z", files: 212, bytes: 5242880}]}

  restore:
    summary: Reset the computer, with a snapshot in place of the seed.
    description: A later `data/reset` still goes back to the seed.
    request:
      type: object
      required: [name]
      properties:
        name: {$ref: "#/$defs/Name"}
    response: {$ref: "#/$defs/Snapshot"}
    errors: [invalid_argument, target_unavailable, unsupported, reset_failed]
    examples:
      - request: {name: signed-in}
        response: {name: signed-in, saved_at: "2030-01-01T12:00:00Z", files: 212, bytes: 5242880}

  delete:
    summary: Delete a snapshot.
    request:
      type: object
      required: [name]
      properties:
        name: {$ref: "#/$defs/Name"}
    response:
      type: object
      required: [deleted]
      properties:
        deleted: {type: boolean, description: False if there was none of that name.}
    errors: [invalid_argument]
    examples:
      - request: {name: signed-in}
        response: {deleted: true}

$defs:
  Name:
    type: string
    pattern: '^[A-Za-z0-9][A-Za-z0-9._-]*$'
    maxLength: 100
    description: "Letters, digits, `.`, `_` and `-`, starting with a letter or a digit."
  Snapshot:
    type: object
    description: A saved home.
    required: [name, saved_at, files, bytes]
    properties:
      name: {type: string, description: What it was saved as.}
      saved_at: {type: string, format: date-time, description: "When, in UTC."}
      files: {type: integer, minimum: 0, description: How many regular files it holds.}
      bytes: {type: integer, minimum: 0, description: "Their total size, whether or not they are shared with other snapshots."}
