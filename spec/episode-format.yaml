# yaml-language-server: $schema=../docs/meta-schema.json
summary: What an episode's folder holds.
description: |
  The folder has a `Summary`, a log with one `Event` on each line, the pictures that calls returned, and a video. Every
  `t` is in seconds since the episode began, by a monotonic clock. A reader skips a line that is torn, and an event whose
  `type` it doesn't know.

constants:
  FORMAT: {value: 1, summary: The version of this layout.}
  SUMMARY_FILE: {value: summary.json, summary: "Written at the beginning as unfinished and invalid, and replaced whole at the end."}
  EVENTS_FILE: {value: events.jsonl, summary: The log. Lines are only ever appended.}
  FRAMES_FOLDER: {value: frames, summary: "The pictures, as they were sent, each named by its hash."}
  VIDEO_FILE: {value: video.mp4, summary: The video of a finished episode.}
  SEGMENTS_FOLDER: {value: video, summary: "Holds the recording's folder until its segments have been joined."}
  LONGEST_TEXT: {value: 16384, summary: "A text in a call's arguments or result is cut to this many characters."}
  LARGEST_VALUE: {value: 65536, summary: "A call's arguments, its result, or a note's data are cut to about this many characters."}
  MOST_TOLERATED_FAULTS: {value: 8, summary: A summary lists this many tolerated faults at most. The log has the rest.}
  LARGEST_REPLY: {value: 1048576, summary: "The most characters of JSON in one `Reply`. A larger one is logged as `lost`."}
  REPLY_BYTES: {value: 67108864, summary: "The most that an episode keeps of replies, with the frames that were sent with them."}
  PICTURE_MARK: {value: "deskspec-picture:", summary: "With an index into `pictures` after it, it stands for a picture's data in a reply's `shown`."}
  WITHHELD: {value: "[withheld]", summary: "Stands for a secret, a grant, a cookie's or a variable's value, or a file's content."}

$defs:
  Summary:
    description: What an episode was, and whether it may be scored.
    type: object
    required: [format, episode_id, metadata, folder, started_at, finished, valid, calls, errors, person_calls]
    properties:
      format: {type: integer, const: 1, description: The version of the folder's layout.}
      episode_id: {type: string, description: Also the folder's name. Ids sort by the time of their beginning.}
      name: {type: string, description: As given to `begin`.}
      metadata: {type: object, description: As given to `begin`.}
      task: {type: string, description: The id of the task that was attempted.}
      seed: {type: integer, description: The seed of the task's set-up.}
      agent: {type: string, description: The name of the agent.}
      attempt: {type: integer, description: "Which of the agent's attempts at the task this was, from 1."}
      score: {type: number, description: "As given to `end`. Absent unless it is valid, and nobody took over."}
      reason: {type: string, description: The grader's reason for the score.}
      grader_error: {type: string, description: "Why the grader gave no score. `score` is then the task's fallback."}
      turn: {$ref: "#/$defs/TurnRecord", description: "The agent's latest turn, if one was begun."}
      folder: {type: string, description: Where the server wrote it.}
      started_at: {type: string, format: date-time, description: "The time of day, in UTC, at which `t` was 0."}
      finished: {type: boolean, description: "False while it runs, and for good if the server was killed."}
      ended_by: {type: string, enum: [end, shutdown], description: "By `end`, or cut off as the desktop shut down or changed hands, which makes it invalid. Absent until it is finished."}
      duration_s: {type: number, description: The `t` of its end. Absent until it is finished.}
      valid: {type: boolean, description: "It was ended by `end`, and the environment didn't fail. Don't score an episode that isn't valid."}
      cause: {$ref: "#/$defs/Cause", description: The first fault that wasn't tolerated. Present exactly when it isn't valid.}
      tolerated_faults:
        type: array
        items: {$ref: "#/$defs/Cause"}
        description: >-
          Faults that came once the agent had begun, and that it could have caused. They leave the episode valid. With
          the part `log` or `recording`, the folder is incomplete. Absent if there were none.
      calls: {type: integer, description: How many calls the log has. 0 until it is finished.}
      errors: {type: integer, description: How many of them were answered with an error.}
      person_calls: {type: integer, description: "How many of them had the role `person`."}
      taken_over: {type: boolean, description: "True if a person had the mouse and keyboard at some time, so the result isn't the agent's. Otherwise absent."}
      video: {$ref: "#/$defs/Video", description: Absent if none was recorded.}

  TurnRecord:
    description: What an agent has used of its turn.
    type: object
    required: [steps, seconds]
    properties:
      steps: {type: integer, description: How many steps it took.}
      seconds: {type: number, description: How long the turn lasted.}
      ended_by:
        type: string
        enum: [controller, steps, time]
        description: "`steps` if it asked for one too many, and `time` if that ran out. Absent while the turn lasts."

  Cause:
    description: "A fault, such as the one that made an episode invalid."
    type: object
    required: [part, message]
    properties:
      part:
        type: string
        description: >-
          What failed: `server` (it never finished the episode), `shutdown` (nobody ended it), `reset`, `recording`,
          `log`, `app <name>`, or a part of the driver by the name of its ready check. A pool adds `lease`, and an
          attempt at a task `setup`, `model`, `person` and `desktop`.
      message: {type: string, description: What happened.}

  Video:
    type: object
    required: [offset_s, fps]
    properties:
      offset_s: {type: number, description: The `t` of its first picture. An event is at `t - offset_s` in the video.}
      fps: {type: integer, description: The highest rate of its pictures.}

  Event:
    description: One line of the log.
    oneOf:
      - {$ref: "#/$defs/CallEvent"}
      - {$ref: "#/$defs/BrowserEvent"}
      - {$ref: "#/$defs/AppEvent"}
      - {$ref: "#/$defs/FaultEvent"}
      - {$ref: "#/$defs/NoteEvent"}
      - {$ref: "#/$defs/ElementsEvent"}
      - {$ref: "#/$defs/ReplyEvent"}

  CallEvent:
    description: |
      A call of any tool, or of a method that changes something. It is logged as `running` when it arrives, and again,
      whole, when it is over. The later line replaces the earlier one of the same `call`.
    type: object
    required: [type, t, call, correlation_id, role, kind, name, arguments, outcome]
    properties:
      type: {type: string, const: call}
      t: {type: number, description: When it arrived.}
      call: {type: integer, description: A number that no other call to this desktop has.}
      correlation_id: {type: string, description: Its name in the server's log.}
      role: {type: string, description: Who called.}
      in_turn: {type: boolean, description: "True if it came with the token of an agent's turn. Otherwise absent."}
      kind: {type: string, enum: [tool, method, rpc], description: "Over MCP, HTTP or the data plane."}
      name: {type: string, description: "A tool's or a data-plane call's name, or `extension.method`."}
      app: {type: string, description: "The app that serves it, if one does."}
      arguments: {type: object, description: "As they were sent, before any check. What isn't an object is under `value`."}
      outcome:
        type: string
        enum: [running, ok, error, cancelled]
        description: One that stays `running` was under way when the episode ended or the server was killed.
      duration_s: {type: number, description: Absent while it is running.}
      result: {type: object, description: "The response, if it was `ok`."}
      error: {$ref: "core.yaml#/$defs/Error", description: The refusal or the failure.}
      frame: {type: string, description: "The picture that it returned, as a path in the episode's folder."}
      points: {type: array, items: {$ref: "#/$defs/Point"}, description: "Where on the screen it aimed, in order, whatever frame and space it gave."}
      screen: {$ref: "#/$defs/Screen", description: The screen that the points are on. Present with them.}
      truncated: {type: boolean, description: "True if its arguments or its result were cut. A cut text ends in `…`."}

  Point:
    description: In the screen's pixels, from its top left corner.
    type: object
    required: [x, y]
    properties:
      x: {type: integer}
      y: {type: integer}

  Screen:
    description: In the same pixels as a `Point`.
    type: object
    required: [width, height]
    properties:
      width: {type: integer}
      height: {type: integer}

  BrowserEvent:
    description: A change in the browser's record.
    type: object
    required: [type, t, app, event, url]
    properties:
      type: {type: string, const: browser}
      t: {type: number, description: When the server heard of it.}
      app: {type: string, description: The browser's name as an app.}
      event:
        type: string
        enum: [tab_opened, navigated, titled, tab_closed, tab_crashed, dialog_opened, dialog_closed, download_started, download_ended]
      url: {type: string, description: "Of the tab, of the page that showed the dialog, or of the download."}
      tab: {type: string, description: The tab's id. A download has none.}
      text: {type: string, description: "The tab's title, the dialog's message, or the download's file name."}
      outcome: {type: string, description: "`accepted` or `dismissed` for a closed dialog, and `completed` or `canceled` for an ended download."}
      path: {type: string, description: Where a completed download is.}

  AppEvent:
    description: An app's program was launched, was given files, was told to stop, or exited.
    type: object
    required: [type, t, app, event, pid]
    properties:
      type: {type: string, const: app}
      t: {type: number, description: When the server heard of it.}
      app: {type: string, description: The app's name.}
      event: {type: string, enum: [launch, open, stop, exit]}
      pid: {type: integer}
      cause: {type: string, description: Why it was launched.}
      files: {type: array, items: {type: string}, description: "What it was given to open, as in its launch log."}
      code: {type: integer, description: "Its exit status, unless a signal ended it."}
      signal: {type: string, description: The signal that ended it.}

  FaultEvent:
    description: A part of the desktop failed. That makes the episode invalid, unless it is `tolerated`.
    type: object
    required: [type, t, part, message]
    properties:
      type: {type: string, const: fault}
      t: {type: number, description: When it was noticed.}
      part: {type: string, description: As in `Cause`.}
      message: {type: string, description: What happened.}
      tolerated: {type: boolean, description: "True if the agent had begun, and could have caused it."}

  ElementsEvent:
    description: What was on the screen after a step, in an episode that was begun with `elements`.
    type: object
    required: [type, t, screen]
    properties:
      type: {type: string, const: elements}
      t: {type: number, description: When it was read.}
      call: {type: integer, description: The call that it follows. Absent for the list at the beginning.}
      screen: {$ref: "elements.yaml#/$defs/ElementList", description: As `elements.list` gives it.}

  ReplyEvent:
    description: |
      What a model was shown and what it said, logged once that has been carried out. It is its sender's own account,
      and has no part in the episode's validity or score. The calls are the evidence of what was done.
    type: object
    required: [type, t, role]
    properties:
      type: {type: string, const: reply}
      t: {type: number, description: When it arrived.}
      role: {type: string, description: Who sent it.}
      in_turn: {type: boolean, description: As in a call.}
      reply: {$ref: "#/$defs/Reply", description: Absent if it was `lost`.}
      lost: {type: string, description: Why this reply and all later ones weren't kept.}

  Reply:
    description: One reply of a model, and what it had been shown since the one before.
    type: object
    required: [format, pictures, said, calls]
    properties:
      format: {type: string, maxLength: 100, description: "An adapter's name for the model's format, or `gymnasium`."}
      system: {type: string, description: The system prompt. Absent if it is unknown or as before.}
      prompt: {type: string, description: The task as the model was given it. Absent if it is unknown or as before.}
      tools: {type: array, items: {type: object}, description: The tools that it was offered. Absent if they are unknown or as before.}
      shown: {type: array, items: {type: object}, description: "The messages that it was sent, in its own format, with `PICTURE_MARK` for each picture."}
      pictures: {type: array, maxItems: 1000, items: {$ref: "#/$defs/Picture"}, description: "The pictures that it was sent, in order."}
      said: {type: array, items: {type: object}, description: "The reply's items as they came, whether or not they could be parsed."}
      calls: {type: integer, minimum: 0, description: How many of its sender's latest tool calls carried it out.}
      refusal: {type: string, description: Why it wasn't carried out to its end.}
      ending: {type: string, enum: [done, failed], description: Present if the model said that it had finished or given up.}

  Picture:
    description: A picture as it was shown, given by how it was made from a stored frame.
    type: object
    required: [frame, width, height]
    properties:
      frame: {type: string, pattern: "^frames/[0-9a-f]{32}\\.[a-z0-9]{1,8}$", description: "As in a call: its name is the first 32 digits of its SHA-256."}
      width: {type: integer, minimum: 1, maximum: 16384}
      height: {type: integer, minimum: 1, maximum: 16384}
      box: {type: array, items: {type: integer, minimum: 0, maximum: 16384}, minItems: 4, maxItems: 4, description: "[x0, y0, x1, y1] of the frame, if only that part was shown."}
      filter: {type: string, enum: [lanczos, box], description: Pillow's filter that resized it. Absent if the frame was shown as it is.}
      padded_to: {type: array, items: {type: integer, minimum: 1, maximum: 16384}, minItems: 2, maxItems: 2, description: "[width, height] that it had once black was added to its right and below, after resizing. Only with `filter`."}
      crc32: {type: integer, description: "Of its RGB pixels with any padding, row by row. Present with `filter`."}

  NoteEvent:
    description: Something that the controller added, such as an agent's message or a grade.
    type: object
    required: [type, t, role, kind]
    properties:
      type: {type: string, const: note}
      t: {type: number, description: When it arrived.}
      role: {type: string, description: Who added it.}
      kind: {type: string, description: The controller's own word for it.}
      text: {type: string}
      data: {type: object}
      truncated: {type: boolean, description: True if its data was cut.}
