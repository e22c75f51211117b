# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:enable-tool/v1
summary: Give tools to a role.
description: It shares its rules with `urn:agentenv:disable-tool/v1`. A hidden tool must be enabled by name.
required: false
endpoint: /tools/enable

methods:
  enable:
    summary: Enable tools for a role.
    effect: write
    request: {$ref: "disable-tool.yaml#/$defs/Change"}
    response: {$ref: "disable-tool.yaml#/$defs/Rules"}
    examples:
      - request: {role: viewer, tools: "*"}
        response: {role: viewer, disabled: [], allowed: ["*"]}
