# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:computer-exec/v1
summary: Run a program on the computer, to set a task up or to grade it.
description: Commands run as the session's user, side by side, and outside the input queue.

params:
  type: object
  required: [max_output_bytes]
  properties:
    max_output_bytes: {type: integer, description: The most that is kept of each output stream.}
    max_timeout_s: {type: integer, default: 3600, description: The longest timeout.}

constants:
  MAX_RUNNING: {value: 64, summary: The most commands that run at once. One more is refused with `limit_exceeded`.}
  REMEMBERED_RESULTS: {value: 256, summary: How many finished commands can be replayed.}
  REMEMBERED_BYTES: {value: 67108864, summary: The most output that is kept for replay. The oldest result goes first.}

methods:
  run:
    summary: Run a program and wait for it to exit.
    description: |
      Its stdin is empty, and a non-zero exit is still a success. Children that it leaves in the background run on.
      A caller's disconnect does not stop it: send the same `request_id` again to get the result.
    effect: destructive
    failure: internal
    request:
      type: object
      required: [argv, request_id]
      properties:
        argv:
          type: array
          items: {type: string}
          minItems: 1
          description: The program, looked up on PATH, and its arguments. No shell reads them.
        request_id:
          type: string
          minLength: 1
          maxLength: 1024
          description: >-
            A repeated id joins the running command or replays its result, whatever the other fields say. Errors are not
            remembered.
        cwd: {type: string, x-blank-is-absent: true, description: "Where to run, relative to the home. Default: the home."}
        env:
          type: object
          additionalProperties: {type: string}
          description: Variables to lay over the session's. An episode keeps their names, and not their values.
        timeout_s:
          type: number
          exclusiveMinimum: 0
          x-bounds: {maximum: max_timeout_s}
          description: "Seconds after which its process group is killed. Default: the `exec_timeout_s` setting."
    response:
      type: object
      required: [exit_code, stdout, stderr, truncated, timed_out]
      properties:
        exit_code: {type: [integer, "null"], description: "-N after signal N, and null after a timeout."}
        stdout: {type: string, description: "The start of its output, as UTF-8 with replacement characters."}
        stderr: {type: string, description: The same for its error output.}
        truncated: {type: boolean, description: Whether either stream was cut at `max_output_bytes`.}
        timed_out: {type: boolean, description: Whether it was killed for taking too long.}
    errors: [invalid_argument, limit_exceeded, device_unavailable]
    examples:
      - request: {argv: [echo, hello], request_id: greet-1}
        response: {exit_code: 0, stdout: "hello\n", stderr: "", truncated: false, timed_out: false}
