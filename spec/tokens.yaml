# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:deskspec:tokens/v1
summary: Make a bearer token that stands for one role.
description: |
  The control token opens every route, and its holder may claim any role. An agent token opens only the MCP endpoint and `episodes.record_reply`,
  and always acts as its own role.

methods:
  mint:
    summary: Get the agent token of a role.
    description: A role has one token for the life of the server, so asking again gives the same one.
    effect: write
    request:
      type: object
      required: [role]
      properties:
        role: {type: string, maxLength: 200, pattern: '[^ \t\r\n]', description: A role that isn't blank.}
    response:
      type: object
      required: [role, token]
      properties:
        role: {type: string, description: "The role, without surrounding blanks."}
        token: {type: string, description: "To be sent as `Authorization: Bearer <token>`."}
    errors: [invalid_argument]
    examples:
      - request: {role: reviewer}
        response: {role: reviewer, token: cmV2aWV3ZXI.3q2-7wEjRWeJq83vASNFZw}
