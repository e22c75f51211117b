# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:deskspec:episodes/v1
summary: Keep all that happens between `begin` and `end` in one folder, and say whether it may be scored.
description: For the controller, except for `record_reply`. One episode runs at a time, and its folder is outside the home.

constants:
  LONGEST_REASON: {value: 2000, summary: The most characters of a grader's reason or error in a summary.}
  TURN_WAIT_S: {value: 5, summary: The longest that one `wait_turn` waits.}
  EPISODE_HEADER: {value: Deskspec-Episode, summary: "On each MCP reply while an episode runs: its id. Without it, a client records no reply."}
  FETCHED_BYTES: {value: 4194304, summary: The most of a file that one `fetch` gives.}

errors:
  episode_running: {status: 409, summary: "An episode has begun, and has not ended."}
  no_episode: {status: 409, summary: No episode is running.}

methods:
  begin:
    summary: Begin an episode.
    description: With video, it waits briefly for the first picture. `video.offset_s` in the finished summary says when that came.
    effect: write
    request:
      type: object
      properties:
        name: {type: string, maxLength: 200, description: What to call it.}
        metadata: {type: object, description: "Anything of your own, for the summary: up to `LARGEST_VALUE` characters of JSON."}
        task: {type: string, maxLength: 1000, description: The id of the task that is attempted.}
        seed: {type: integer, minimum: 0, description: The seed of the task's set-up.}
        agent: {type: string, maxLength: 1000, description: The name of the agent.}
        attempt: {type: integer, minimum: 1, description: Which attempt at the task this is.}
        video: {type: boolean, description: "Whether to record the screen. Default: if this computer can."}
        elements:
          type: boolean
          default: false
          description: >-
            Log the screen's elements at the beginning, and after each input, wait and screenshot of the tools. Each such
            call then answers only once it has settled and the list is read.
        fps: {type: integer, minimum: 1, maximum: 60, description: "The video's rate. Default: a recording's."}
    response: {$ref: "episode-format.yaml#/$defs/Summary"}
    errors: [episode_running, invalid_argument, unsupported, disk_full, target_unavailable]
    examples:
      - request: {name: buy a kettle, metadata: {seed: 7}, video: false}
        response: &running
          format: 1
          episode_id: ep-20260105-090000-000-5f3a9c
          name: buy a kettle
          metadata: {seed: 7}
          folder: /var/lib/deskspec/episodes/ep-20260105-090000-000-5f3a9c
          started_at: "2026-01-05T09:00:00.000Z"
          finished: false
          valid: false
          cause: {part: server, message: "the episode is still running, or its server was killed"}
          calls: 0
          errors: 0
          person_calls: 0

  note:
    summary: Add an event of your own to the running episode.
    effect: write
    request:
      type: object
      properties:
        kind: {type: string, minLength: 1, maxLength: 100, default: note, description: "Your word for it, such as `message` or `grade`."}
        text: {type: string, maxLength: 65536, description: What a replay shows.}
        data: {type: object, description: Anything else.}
    response:
      type: object
      required: [t]
      properties:
        t: {type: number, description: Its time in the episode.}
    errors: [no_episode, invalid_argument]
    examples:
      - request: {kind: grade, text: The receipt is there., data: {score: 1}}
        response: {t: 41.2}

  record_reply:
    summary: Add what a model was shown and what it said to the running episode.
    description: |
      An agent token may call it too, and a turn's token may until the episode ends. It is no step, and it can't make
      the episode invalid. A reply that passes `LARGEST_REPLY` or `REPLY_BYTES`, or that the disk can't keep up with, is
      logged as lost, and no later one is kept.
    effect: write
    request:
      type: object
      properties:
        episode_id: {$ref: "#/$defs/EpisodeId", description: "The episode that it is meant for. Default: the running one."}
        reply: {$ref: "episode-format.yaml#/$defs/Reply", description: Leave it out to say that one couldn't be sent.}
        frames:
          type: array
          maxItems: 16
          items: {type: string, contentEncoding: base64}
          description: "The PNGs that its pictures were made from, if they were taken before the episode began."
    response:
      type: object
      required: [kept]
      properties:
        kept: {type: boolean, description: False if it was lost.}
    errors: [no_episode, invalid_argument]
    examples:
      - request:
          reply:
            format: gymnasium
            pictures: [{frame: frames/5f3a9c0d1e2b4a675f3a9c0d1e2b4a67.png, width: 640, height: 400, filter: box, crc32: 7}]
            said: [{kind: move, point: [100, 100]}]
            calls: 1
        response: {kept: true}

  begin_turn:
    summary: Give an agent a token that works until its steps or its time run out.
    description: |
      A step is a call of a tool that acts or waits, even one that is then refused. Tools that only look, such as the
      screenshot, are free. Once the turn is over, each tool call with its token gets `turn_over`. Calls with other tokens
      are neither counted nor limited. An earlier turn is ended first.
    effect: write
    request:
      type: object
      properties:
        max_steps: {type: integer, minimum: 1, description: "Asking for one more ends the turn. Default: no limit."}
        timeout_s: {type: number, exclusiveMinimum: 0, maximum: 31536000, description: "From now. Calls under way are then cancelled. Default: no limit."}
        role: {type: string, maxLength: 200, pattern: '[^ \t\r\n]', default: default, description: The role that the token stands for.}
    response:
      type: object
      required: [token]
      properties:
        token: {type: string, description: An agent token for this turn alone.}
    errors: [no_episode, invalid_argument]
    examples:
      - request: {max_steps: 50, timeout_s: 600}
        response: {token: ZGVmYXVsdA.5f3a9c0d1e2b4a67.3q2-7wEjRWeJq83vASNFZw}

  wait_turn:
    summary: Wait until the agent's turn is over, and none of its calls is under way.
    description: After `TURN_WAIT_S` it answers all the same. If that is without `ended_by`, call it again.
    effect: read
    response: {$ref: "episode-format.yaml#/$defs/TurnRecord"}
    errors: [no_episode, target_unavailable]
    examples:
      - {request: {}, response: {steps: 50, seconds: 212.4, ended_by: steps}}

  end_turn:
    summary: End the agent's turn, if it still lasts, and cancel its calls.
    description: It answers once they have stopped. Ending the episode ends its turn too.
    effect: write
    response: {$ref: "episode-format.yaml#/$defs/TurnRecord"}
    errors: [no_episode, target_unavailable]
    examples:
      - {request: {}, response: {steps: 12, seconds: 40.1, ended_by: controller}}

  end:
    summary: End the episode, and answer once its folder is complete.
    description: It checks the screen and the driver first. Ending an episode again gives the same summary.
    effect: write
    request:
      type: object
      properties:
        episode_id: {$ref: "#/$defs/EpisodeId", description: "Default: the one that began last."}
        score: {type: number, description: "The grade, which the summary gets only if the episode may be scored."}
        reason: {type: string, maxLength: 2000, description: The grader's reason.}
        grader_error: {type: string, maxLength: 2000, description: Why the grader gave no score of its own.}
        cause: {$ref: "episode-format.yaml#/$defs/Cause", description: "A failure that only the controller knows of, which makes the episode invalid."}
    response: {$ref: "episode-format.yaml#/$defs/Summary"}
    errors: [no_episode, invalid_argument, target_unavailable]
    examples:
      - request: {}
        response: &finished
          format: 1
          episode_id: ep-20260105-090000-000-5f3a9c
          metadata: {}
          folder: /var/lib/deskspec/episodes/ep-20260105-090000-000-5f3a9c
          started_at: "2026-01-05T09:00:00.000Z"
          finished: true
          ended_by: end
          duration_s: 42.5
          valid: true
          calls: 12
          errors: 1
          person_calls: 0
          video: {offset_s: 0.04, fps: 10}

  status:
    summary: Say which episode is running.
    verb: GET
    effect: read
    response:
      type: object
      properties:
        running: {$ref: "episode-format.yaml#/$defs/Summary", description: "Absent if none is. Its `cause` is the first fault, once there is one."}
    examples:
      - {request: {}, response: {running: *running}}

  list:
    summary: List the stored episodes, newest first.
    description: Those of earlier servers with the same state folder are among them.
    python_name: list_episodes
    verb: GET
    effect: read
    request:
      type: object
      properties:
        limit: {type: integer, minimum: 1, maximum: 1000, default: 100, description: How many at most.}
        before: {$ref: "#/$defs/EpisodeId", description: Only those older than this one.}
    response:
      type: object
      required: [episodes]
      properties:
        episodes: {type: array, items: {$ref: "episode-format.yaml#/$defs/Summary"}}
    errors: [invalid_argument]
    examples:
      - {request: {limit: 1}, response: {episodes: [*finished]}}

  files:
    summary: List the files of an episode that isn't running.
    verb: GET
    effect: read
    request: {$ref: "#/$defs/EpisodeChoice"}
    response:
      type: object
      required: [paths]
      properties:
        paths: {type: array, items: {type: string}, description: Relative to its folder.}
    errors: [episode_running, invalid_argument, target_unavailable]
    examples:
      - request: {episode_id: ep-20260105-090000-000-5f3a9c}
        response: {paths: [events.jsonl, summary.json, video.mp4]}

  fetch:
    summary: Read a piece of one of those files.
    verb: GET
    effect: read
    request:
      type: object
      required: [episode_id, path]
      properties:
        episode_id: {$ref: "#/$defs/EpisodeId"}
        path: {type: string, maxLength: 200, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*(/[A-Za-z0-9][A-Za-z0-9._-]*)*$", description: As `files` gives it.}
        offset: {type: integer, minimum: 0, maximum: 9007199254740991, default: 0, description: The first byte to give.}
    response:
      type: object
      required: [content, size]
      properties:
        content: {type: string, contentEncoding: base64, description: Up to `FETCHED_BYTES` from `offset` on.}
        size: {type: integer, description: "The whole file's, in bytes."}
    errors: [episode_running, invalid_argument, target_unavailable]
    examples:
      - request: {episode_id: ep-20260105-090000-000-5f3a9c, path: events.jsonl}
        response: {content: "", size: 0}

  delete:
    summary: Remove the folder of an episode that isn't running.
    request: {$ref: "#/$defs/EpisodeChoice"}
    errors: [episode_running, invalid_argument, target_unavailable]
    examples:
      - {request: {episode_id: ep-20260105-090000-000-5f3a9c}, response: {}}

$defs:
  EpisodeId: {type: string, maxLength: 100, pattern: "^ep-[0-9a-z-]+$", description: An `episode_id` from `begin`.}

  EpisodeChoice:
    type: object
    required: [episode_id]
    properties:
      episode_id: {$ref: "#/$defs/EpisodeId"}
