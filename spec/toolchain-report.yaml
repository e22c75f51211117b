# yaml-language-server: $schema=../docs/meta-schema.json
summary: What `deskspec lint` and `deskspec diff` print with `--format json`.

$defs:
  Report:
    description: One run of either command.
    type: object
    required: [format, passed, problems, changes]
    properties:
      format: {type: integer, const: 1, description: The version of this layout.}
      passed: {type: boolean, description: The command exits 0.}
      problems:
        type: array
        items: {$ref: "#/$defs/Problem"}
        description: By file and line. From `diff`, the faults that kept it from comparing.
      changes: {type: array, items: {$ref: "#/$defs/Change"}, description: The most serious first. Empty from `lint`.}

  Problem:
    description: A fault or a warning at one line of a spec file.
    type: object
    required: [file, line, rule, severity, message]
    properties:
      file: {type: string, description: "Its path, which starts as the command's argument does."}
      line: {type: integer, minimum: 1, description: Counted from 1.}
      rule: {type: string, description: The id of the lint rule.}
      severity: {type: string, enum: [fault, warning], description: A warning stops nothing.}
      message: {type: string, description: "What is wrong, for people."}

  Change:
    description: One difference between two versions of a spec.
    type: object
    required: [name, impact, rule, subject, detail, reached_by, accepted, fails]
    properties:
      name: {type: string, description: "The rule and the subject, as `--accept` takes them."}
      impact: {type: string, enum: [wire, source, safe], description: Whom it breaks.}
      rule: {type: string, description: The id of the diff rule.}
      subject: {type: string, description: What changed.}
      detail: {type: string, description: "How it changed, for people."}
      reached_by: {type: array, items: {type: string}, description: "For a change in a definition, the paths that lead to it."}
      accepted: {type: boolean, description: It is a break that `--accept` names.}
      fails: {type: boolean, description: It makes the command exit 1.}
      file: {type: string, description: "Its file in the new version, if it has one and that is no git revision."}
      line: {type: integer, minimum: 1, description: "Its line there. For what is gone, that of what held it."}
