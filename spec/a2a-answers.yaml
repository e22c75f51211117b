# yaml-language-server: $schema=../docs/meta-schema.json
summary: What a served agent puts in the last message of a task.
description: Its parts are the text, a data part with the structured output, and a data part with the `Trailer`. Each may be absent. A completed task also has the first two as an artifact.

constants:
  STRUCTURED_OUTPUT_KEY: {value: structured_output, summary: The one key of the structured output's part.}
  ARTIFACT_NAME: {value: answer, summary: The name of the artifact that holds a completed task's text and structured output.}
  MAX_DATA_DEPTH: {value: 30, summary: "The most levels in a part's data, or in metadata, in either direction."}
  RUN_FORMAT: {value: deskspec-agent-runs/1, summary: "The format of a coding agent's trajectory, which holds the events of agent-runs."}
  AGENT_FAILED: {value: agent.failed, summary: The `error_code` of a run that failed.}
  AGENT_REFUSED: {value: agent.refused, summary: The `error_code` when the coding agent can't be run as it is configured.}
  TIMED_OUT: {value: framework.timeout, summary: The `error_code` of a task that ran for longer than `timeout_seconds`.}
  TRAJECTORY_FULL: {value: framework.trajectory_full, summary: The `error_code` when there was no room to record an event.}
  CRASHED: {value: framework.unhandled_exception, summary: The `error_code` of a crash or an invalid answer.}

$defs:
  Trailer:
    description: The last part, if there is usage or the task has failed.
    type: object
    properties:
      usage: {$ref: "#/$defs/Usage"}
      error_type: {$ref: "#/$defs/ErrorType"}
      error_code: {type: string, description: "One of the constants, or the agent's own."}
      error_message: {type: string, description: What went wrong. It is also a text part.}

  Usage:
    description: What the task took. A figure that isn't known is absent.
    type: object
    additionalProperties: false
    properties:
      tool_call_count: {type: integer, minimum: 0, description: The calls of tools.}
      input_tokens: {type: integer, minimum: 0, description: Those that the model read.}
      output_tokens: {type: integer, minimum: 0, description: Those that it wrote.}
      total_tokens: {type: integer, minimum: 0, description: Both together.}
      cost_usd: {type: number, minimum: 0, description: The cost in US dollars.}
      provider_details: {description: Anything else that the model's provider reported.}

  ErrorType:
    description: "`infra_error` means that another try may succeed."
    type: string
    enum: [agent_error, infra_error]
