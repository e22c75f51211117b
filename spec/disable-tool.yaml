# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:disable-tool/v1
summary: Take tools away from a role.
description: |
  Each role has a table of rules, and so has the role `*`. For a role and a tool, the first of these decides: the role's
  rule for the tool, the role's wildcard, the `*` role's rule for the tool, the `*` role's wildcard. With none, the tool
  is allowed. A tool that is hidden by default ignores wildcards, and with no rule it is disabled.

  A disabled tool is missing from `tools/list`, and a call to it gets `permission_denied`. Rules apply at once, and
  `data/reset` leaves them alone.
required: false
endpoint: /tools/disable

methods:
  disable:
    summary: Disable tools for a role.
    effect: write
    request: {$ref: "#/$defs/Change"}
    response: {$ref: "#/$defs/Rules"}
    examples:
      - request: {role: viewer, tools: [computer_type]}
        response: {role: viewer, disabled: [computer_type], allowed: []}

$defs:
  Change:
    description: Rules to set. A wildcard replaces the role's table; for the role `*`, it replaces all tables.
    type: object
    additionalProperties: true
    x-error: invalid_params
    required: [role, tools]
    properties:
      role: {type: string, pattern: '[^ \t\r\n]', description: "A role that isn't blank, or `*` for all."}
      tools:
        description: Tool names, applied in order, or `*` for all. The names are not checked.
        anyOf:
          - {type: array, items: {type: string}}
          - {type: string, const: "*"}

  Rules:
    description: A role's own table after a change.
    type: object
    required: [role, disabled, allowed]
    properties:
      role: {type: string, description: The role.}
      disabled: {type: array, items: {type: string}, description: "Sorted tool names, maybe with `*`."}
      allowed: {type: array, items: {type: string}, description: "Sorted tool names, maybe with `*`."}
