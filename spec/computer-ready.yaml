# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:computer-ready/v1
summary: Whether the computer can be used, and if not, why.
description: |
  Until the checks have passed once, every tool but `computer_pointer_list` runs them first, and refuses with
  `device_unavailable` if one fails. Extension methods and the data plane don't wait for them.

constants:
  CHECK_TIMEOUT_S: {value: 10, summary: A check that takes longer than this has failed.}

methods:
  status:
    summary: Run the checks now. They send no input.
    description: A computer that is not ready answers with status 200 too.
    verb: GET
    effect: read
    response:
      type: object
      required: [ready, checks]
      properties:
        ready: {type: boolean, description: Whether every check passed.}
        checks:
          type: array
          items: {$ref: "#/$defs/Check"}
          description: "`display`, `capture`, then the driver's own."
    errors: []
    examples:
      - request: {}
        response:
          ready: true
          checks:
            - {name: display, ok: true, detail: 1280x800 at scale 1}
            - {name: capture, ok: true, detail: 1280x800 pixels}

$defs:
  Check:
    type: object
    description: One thing that must work.
    required: [name, ok, detail]
    properties:
      name: {type: string, description: What was checked.}
      ok: {type: boolean, description: Whether it works.}
      detail: {type: string, description: What was found.}
