# yaml-language-server: $schema=../docs/meta-schema.json
summary: The rows that `deskspec export` writes.
description: |
  A file has a `StepRow` or a `ChatRow` on each line of JSON, or in each row of Parquet. In JSON a picture is a `data:`
  URL. In Parquet it is a struct of `bytes` and `path`, which the file's metadata marks as an image for Hugging Face's
  `datasets`, and a field that is absent is null.

constants:
  TOOLS_FORMAT: {value: tools, summary: "The `format` of an agent that called the desktop's tools itself."}
  RECORDED_FORMAT: {value: recorded, summary: "Asks for each episode's chat in the format that it was recorded in."}

$defs:
  StepRow:
    description: One reply of a model, one Gymnasium action, or one tool call that acts or waits.
    type: object
    required: [episode, task, agent, seed, attempt, score, step, format, prompt, system, tools, images, images_are_new, observation, reply, text, error]
    properties:
      episode: &episode {type: string, description: The episode's id.}
      task: &task {type: string, description: "The task's id, or else the episode's name. It may be empty."}
      agent: &agent {type: string, description: The agent's name. It may be empty.}
      seed: &seed {type: [integer, "null"], description: "Null if there was none, or it needs more than 63 bits."}
      attempt: &attempt {type: [integer, "null"], description: Which attempt at the task it was.}
      score: &score {type: [number, "null"], description: The whole episode's. Null if it wasn't graded.}
      step: {type: integer, description: Counted from 0 in each episode.}
      format: {type: string, description: "An adapter's name for the format of `reply`, `gymnasium` or `tools`."}
      prompt: {type: string, description: The task as the agent was given it. Empty if it is unknown.}
      system: {type: string, description: "The system prompt, or the skill that a coding agent was given. Empty if it is unknown."}
      tools: &tools {type: string, description: "The tools that the model was offered, as a JSON list. Empty if they are unknown."}
      images: {type: array, items: {type: string}, description: "The pictures shown since the step before, or else the latest one that was shown."}
      images_are_new: {type: boolean, description: False if no picture was shown since the step before.}
      observation: {type: string, description: "The text that came back since the step before, such as why a reply was refused."}
      reply: {type: string, description: "What was said, as a JSON list of the items as they came."}
      text: {type: string, description: "The words among them. In a text format, that is the whole reply."}
      error: {type: string, description: Why it wasn't carried out to its end. Empty if it was.}

  ChatRow:
    description: An episode, or a run of its steps, as a conversation.
    type: object
    required: [episode, task, agent, seed, attempt, score, step, format, verbatim, tools, messages, images]
    properties:
      episode: *episode
      task: *task
      agent: *agent
      seed: *seed
      attempt: *attempt
      score: *score
      step: {type: integer, description: "How many of the episode's replies are in earlier rows."}
      format: {type: string, description: The format of the replies.}
      verbatim: {type: boolean, description: "True if this is what the agent saw and said, and false if it was written from the calls."}
      tools: *tools
      messages: {type: array, items: {$ref: "#/$defs/ChatMessage"}}
      images: {type: array, items: {type: string}, description: "One for each part of the type `image`, in order."}

  ChatMessage:
    type: object
    required: [role, content]
    properties:
      role: {type: string, description: "`system`, `user`, `assistant` or `tool`."}
      content: {type: array, items: {$ref: "#/$defs/ChatPart"}}
      reasoning_content: {type: string, description: The thinking that came apart from the reply's text.}
      tool_calls: {type: array, items: {$ref: "#/$defs/ChatToolCall"}}
      tool_call_id: {type: string, description: The call that a `tool` message answers.}

  ChatPart:
    type: object
    required: [type]
    properties:
      type: {type: string, description: "`text` or `image`."}
      text: {type: string}

  ChatToolCall:
    type: object
    required: [id, type, function]
    properties:
      id: {type: string}
      type: {type: string, description: Always `function`.}
      function: {$ref: "#/$defs/ChatFunction"}

  ChatFunction:
    type: object
    required: [name, arguments]
    properties:
      name: {type: string}
      arguments: {type: string, description: As JSON.}
