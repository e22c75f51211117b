# yaml-language-server: $schema=../docs/meta-schema.json
summary: What the `deskspec agent` commands print, and what a run adds to an episode.

$defs:
  TaskReport:
    description: The line that `agent run --json` prints.
    type: object
    required: [result]
    properties:
      result: {$ref: "agent-runs.yaml#/$defs/Result", description: How the agent's run ended.}
      episode: {$ref: "episode-format.yaml#/$defs/Summary", description: "Its `folder` is on this machine. Absent if it couldn't be ended or fetched."}
      episode_problem: {type: string, description: "Why the episode is invalid, incomplete or absent, or that a person took it over."}

  NoteKind:
    description: |
      The `kind` of each note that a run adds to its episode. A long message goes on in the next note.

      - `skill`, `prompt`: what the agent was told about the desktop, and its task.
      - `message`, `thinking`: its own words.
      - `tool_call`: a call of a tool that isn't the desktop's. Its data has `id`, `name` and `arguments`.
      - `tool_result`: such a tool's answer, or any tool's failure. Its data has `id`, `name` and `is_error`.
      - `notice`, `error`: what went wrong.
      - `result`: the last. Its text is a failure's reason, and its data has the run's status and figures.
    type: string
    enum: [skill, prompt, message, thinking, tool_call, tool_result, notice, error, result]

  ServedAgentInfo:
    description: The line that `agent serve --json` prints once it is ready.
    type: object
    required: [url, control_token, agent_token, pid]
    properties:
      url: {type: string, description: "The base address, under which clients find the card."}
      control_token: {type: string, description: Opens every route.}
      agent_token: {type: string, description: "Sends, reads and cancels tasks."}
      pid: {type: integer, description: The server's process.}
