# yaml-language-server: $schema=../docs/meta-schema.json
summary: What a client of `deskspec openenv` sends and gets, inside OpenEnv's own messages.
description: |
  OpenEnv carries `reward` and `done` beside the observation. `reward` is null after a reset, 0 while the episode lasts,
  and the grade at its end. An invalid episode ends with a null `reward`, and its observation has a `cause`.

constants:
  NAME: {value: deskspec, summary: "The environment's name, with which the paths of OpenEnv's task API start."}
  SPLIT: {value: train, summary: "The only split, which has every task."}
  DEFAULT_PORT: {value: 8000, summary: The port that OpenEnv's servers usually have.}

$defs:
  Reset:
    description: The arguments of `reset`.
    type: object
    additionalProperties: false
    properties:
      task: {type: string, description: "The task's id. Default: the one at `index`, or else one that the seed picks."}
      index: {type: integer, minimum: 0, description: "The task's place in the suite, as the task API lists it."}
      split: {type: string, enum: [train], description: As the task API lists it.}
      seed: {type: integer, minimum: 0, maximum: 9007199254740991, description: "From which the task makes its goal. Default: a random one."}
      format: {type: string, description: "The action format of the model, such as `uitars-1.5`. An action's `reply` needs it."}
      size:
        type: array
        items: {type: integer, minimum: 1}
        minItems: 2
        maxItems: 2
        description: "With `format`, the width and height that the pictures are shrunk to fit."
      episode_id: {type: string, maxLength: 255, description: "The client's own name for the episode, which `state` and the summary's metadata repeat."}

  Action:
    description: One step. It has a `tool` or a `reply`, or only `done`.
    type: object
    additionalProperties: false
    properties:
      tool: {type: string, description: The name of one of the agent's tools.}
      arguments: {type: object, description: The tool's arguments.}
      reply:
        description: What the model said, in the `format` of the reset.
        oneOf:
          - {type: string, description: Its text.}
          - {type: object, description: An assistant message of Chat Completions.}
      done: {type: boolean, description: Whether to grade the episode after this step.}
      metadata: {type: object, description: "OpenEnv's own field, which is ignored."}

  Observation:
    description: What `reset` and `step` give.
    type: object
    required: [task, seed, prompt, screenshot, invalid]
    properties:
      task: {type: string, description: The task's id.}
      seed: {type: integer, description: From which the task made its goal.}
      prompt: {type: string, description: What the agent is asked.}
      screenshot: {type: string, description: "The latest picture in base64: a PNG, unless a tool was asked for another type. Empty if none could be taken."}
      invalid: {type: boolean, description: "Whether the environment failed, so that the episode has no score."}
      cause: {$ref: "episode-format.yaml#/$defs/Cause", description: Why it is invalid.}
      episode_folder: {type: string, description: "Its folder on the server's machine, if episodes are kept."}
      tools: {type: array, items: {type: object}, description: "After a reset without `format`: the agent's tools, as MCP lists them."}
      messages:
        type: array
        items: {type: object}
        description: "With `format`: the Chat Completions messages to add to the conversation. Those of a reset begin it."
      result: {description: What the tool answered.}
      refusal: {$ref: "core.yaml#/$defs/Error", description: Why the action wasn't carried out. The episode goes on.}
      reason: {type: string, description: "At the end, the grader's reason, if it gave one."}
      grader_error: {type: string, description: "How the grader failed on the agent's work. The reward is then the task's `fallback_reward`."}

  ListedTask:
    description: A task, as OpenEnv's task API lists it.
    type: object
    required: [id, index, tags]
    properties:
      id: {type: string, description: Its path in the suite.}
      index: {type: integer, description: Its place in the list.}
      tags: {type: array, items: {type: string}}
