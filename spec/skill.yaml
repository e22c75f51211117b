# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:skill/v1
summary: Instructions that tell an agent about this environment.
description: The answer is an Agent Skills `SKILL.md`, and can be given to an agent's `skill-config/v1` unchanged.

methods:
  get:
    summary: Get the skill, written from the environment as it is now.
    verb: GET
    effect: read
    request:
      type: object
      required: [name]
      properties:
        name: {$ref: "#/$defs/Name"}
    response:
      type: object
      required: [name, description, skill_md]
      properties:
        name: {$ref: "#/$defs/Name"}
        description: {$ref: "#/$defs/Description"}
        skill_md: {type: string, description: "The whole file: front matter with the name and the description, then Markdown."}
        files: {$ref: "#/$defs/Files"}
    errors: [invalid_argument, device_unavailable]
    examples:
      - request: {name: lamp}
        response:
          name: lamp
          description: Use a dimmable lamp.
          skill_md: "---\nname: lamp\ndescription: \"Use a dimmable lamp.\"\n---\n\nSwitch it with `lamp_toggle`.\n"

$defs:
  Name:
    description: The skill's name, which the caller picks. Lower-case words and digits, joined by single hyphens.
    type: string
    maxLength: 64
    pattern: "^[a-z0-9]+(-[a-z0-9]+)*$"
  Description: {type: string, minLength: 1, maxLength: 1024, description: "What the skill is for, and when to use it."}
  Files:
    description: More text files of the skill, by their paths beside `SKILL.md`.
    type: object
    propertyNames: {$ref: "core.yaml#/$defs/RelativePath"}
    additionalProperties: {type: string}
