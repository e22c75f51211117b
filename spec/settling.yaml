# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:deskspec:settling/v1
summary: Wait until the computer has finished reacting.
description: |
  Screenshots, and the calls that read files, windows or the browser, wait for earlier input by themselves. This is for
  a grader that reads something else, such as the database of a site that the agent used.

methods:
  wait:
    summary: Wait until every action so far has settled, or its time is up.
    description: With nothing under way, it answers at once.
    effect: read
    response:
      type: object
      required: [settled]
      properties:
        settled: {type: boolean, description: False if an action's work outlasted this wait.}
        busy: {$ref: "computer.yaml#/$defs/Busy"}
    examples:
      - request: {}
        response: {settled: false, busy: [network]}
