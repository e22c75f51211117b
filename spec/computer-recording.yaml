# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:computer-recording/v1
summary: Record the screen as H.264 video, in MP4 segments with a manifest.
description: |
  Video time is real time. Files stay on the computer, under `RECORDINGS_FOLDER` in the home, unless a grant is given.

params:
  type: object
  required: [formats, scopes, fps, cursor, source, max_segment_s, max_concurrent, max_duration_s]
  properties:
    formats: {type: array, items: {type: string}, description: The media types of segments.}
    scopes: {type: array, items: {type: string}, description: What can be recorded.}
    fps:
      type: object
      required: [default, max]
      description: Frames a second.
      properties:
        default: {type: integer, description: The rate of a recording that names none.}
        max: {type: integer, description: The highest rate.}
    cursor: {type: boolean, description: Whether `start` takes `cursor`. The manifest says whether one was drawn.}
    source: {$ref: "#/$defs/Source"}
    max_segment_s: {type: integer, description: The longest segment.}
    max_concurrent: {type: integer, description: How many recordings may capture at once.}
    max_duration_s: {type: integer, description: When a recording ends by itself.}

constants:
  FORMAT: {value: video/mp4; codecs=avc1, summary: The media type of a segment.}
  RECORDINGS_FOLDER: {value: .agentenv-recordings, summary: The folder in the home that has a folder for each recording.}
  MANIFEST_NAME: {value: manifest.json, summary: "The manifest's name in a recording's folder, on disk and in the store."}
  MANIFEST_VERSION: {value: 1, summary: The `version` that the manifest on disk has besides the wire's fields.}
  DEFAULT_FPS: {value: 10, summary: "The default rate, unless the highest is lower."}
  MAX_POLLING_FPS: {value: 15, summary: The highest rate when the source is `capture`.}
  STILL_FPS: {value: 5, summary: The highest rate at which a still picture is repeated.}
  MAX_GAP_S: {value: 2, summary: A frame that comes later than this after the last one opens a new segment.}
  MIN_FREE_BYTES: {value: 536870912, summary: "With less free disk than this, a recording ends as `limit`, and none starts."}
  MAX_FAILING_S: {value: 60, summary: "When its source has failed for longer than this, a recording ends as `error`."}
  REMEMBERED_STARTS: {value: 256, summary: How many `request_id`s can be replayed.}
  REMEMBERED_RECORDINGS:
    value: 64
    summary: How many ended recordings are remembered, and how many that stopped by themselves wait for `end`.

methods:
  start:
    summary: Start a recording.
    description: It answers once the first picture is taken, or after 5 s at most.
    effect: write
    request:
      type: object
      required: [request_id]
      properties:
        request_id:
          type: string
          minLength: 1
          maxLength: 1024
          description: A repeated id gets the first result, also after that recording has ended.
        scope: {type: string, enum: [display, window], default: display, description: "`window` is `unsupported`."}
        window: {type: string, description: Reserved. Any value is `unsupported`.}
        fps: {type: integer, minimum: 1, x-bounds: {maximum: fps.max}, description: "Default: the card's."}
        max_edge:
          type: integer
          minimum: 64
          maximum: 8192
          description: "The most pixels on the longer side. It never enlarges. Default: the screen's size."
        cursor: {type: boolean, default: true, description: Whether to draw the pointer.}
        upload:
          $ref: "core.yaml#/$defs/WriteNamespaceGrant"
          x-error: invalid_argument
          description: Each segment is sent here once it is closed, and then removed from the computer.
    response:
      type: object
      required: [recording_id, started_at, format]
      properties:
        recording_id: {$ref: "#/$defs/RecordingId"}
        started_at: {$ref: "#/$defs/Time", description: When the request was accepted.}
        format: {type: string, description: The media type of its segments.}
    errors: [invalid_argument, unsupported, limit_exceeded, target_unavailable, disk_full]
    examples:
      - request: {request_id: task-7, fps: 10}
        response: {recording_id: rec-0123456789ab, started_at: "2026-01-02T03:04:05.678Z", format: video/mp4; codecs=avc1}

  end:
    summary: End a recording, send what is left to send, and give its manifest.
    description: A repeated call gives the same manifest. With a grant, it first sends whatever has not been uploaded.
    effect: write
    request:
      type: object
      required: [recording_id]
      properties:
        recording_id: {$ref: "#/$defs/RecordingId"}
        upload:
          $ref: "core.yaml#/$defs/WriteNamespaceGrant"
          x-error: invalid_argument
          description: Replaces the grant given to `start`.
        reason: {$ref: "#/$defs/Reason", default: end}
    response: {$ref: "#/$defs/Manifest"}
    errors: [invalid_argument]
    examples:
      - request: {recording_id: rec-0123456789ab}
        response:
          recording_id: rec-0123456789ab
          ended_by: end
          segments: [{index: 0, path: rec-0123456789ab/0000.mp4, uploaded: false}]

  end_all:
    summary: End each recording that has had no `end`, those that stopped by themselves too.
    effect: write
    request:
      type: object
      properties:
        reason: {$ref: "#/$defs/Reason", default: end}
    response:
      type: object
      required: [manifests]
      properties:
        manifests: {type: array, items: {$ref: "#/$defs/Manifest"}, description: Oldest first.}
    errors: [invalid_argument]
    examples:
      - request: {reason: reset}
        response: {manifests: []}

  list:
    summary: The recordings that are capturing.
    verb: GET
    effect: read
    python_name: list_recordings
    response:
      type: object
      required: [recordings]
      properties:
        recordings: {type: array, items: {$ref: "#/$defs/Capturing"}, description: Oldest first.}
    examples:
      - request: {}
        response: {recordings: [{recording_id: rec-0123456789ab, started_at: "2026-01-02T03:04:05.678Z"}]}

$defs:
  RecordingId: {type: string, description: "`rec-` and 12 hex digits."}
  Time: {type: string, description: "UTC with milliseconds, as in `2026-01-02T03:04:05.678Z`."}
  Source: {type: string, enum: [stream, capture], description: "The driver's own video, or polled screenshots."}
  Reason: {type: string, enum: [end, reset, teardown], description: "Becomes `ended_by`, unless it stopped by itself."}
  EndedBy: {type: string, enum: [end, reset, teardown, limit, error], description: Why the recording ended.}

  Capturing:
    type: object
    required: [recording_id, started_at]
    properties:
      recording_id: {$ref: "#/$defs/RecordingId"}
      started_at: {$ref: "#/$defs/Time", description: As `start` gave it.}

  Manifest:
    type: object
    description: What was recorded. A value that is not known is left out.
    required: [recording_id, ended_by, segments]
    properties:
      recording_id: {$ref: "#/$defs/RecordingId"}
      scope: {type: string, description: What was recorded.}
      format: {type: string, description: The media type of the segments.}
      fps: {type: integer, description: The rate that was asked for.}
      cursor: {type: boolean, description: Whether the pointer is drawn.}
      source: {$ref: "#/$defs/Source"}
      started_at: {$ref: "#/$defs/Time", description: The first segment's start.}
      ended_at: {$ref: "#/$defs/Time", description: The last segment's end.}
      ended_by: {$ref: "#/$defs/EndedBy"}
      segments: {type: array, items: {$ref: "#/$defs/Segment"}, description: In the order of their indexes.}
      error: {type: string, description: "With `ended_by: error`, the kind of error and its text."}

  Segment:
    type: object
    required: [index, path, uploaded]
    properties:
      index: {type: integer, description: Counts from 0.}
      path: {type: string, description: "`<recording_id>/0000.mp4`, under `RECORDINGS_FOLDER` or the grant's root."}
      started_at: {$ref: "#/$defs/Time", description: When its first frame was on the screen.}
      ended_at: {$ref: "#/$defs/Time", description: When its last frame was.}
      width: {type: integer, description: In pixels.}
      height: {type: integer, description: In pixels.}
      frames: {type: integer, description: How many it has.}
      bytes: {type: integer, description: The file's size.}
      sha256: {type: string, description: "The file's digest, in hex."}
      uploaded: {type: boolean, description: "Whether it is in the store, and no longer on the computer."}
      upload_error: {type: string, description: Why its last upload failed.}
      file_error: {type: string, description: Says that the file was removed or changed on the computer.}

  RecordingLimits:
    $comment: Read at start, and not over the wire.
    type: object
    description: A computer's limits on recording, which its driver or whoever starts it may set.
    additionalProperties: false
    properties:
      max_fps: {type: integer, minimum: 1, maximum: 60, default: 30, description: The highest rate.}
      max_concurrent: {type: integer, minimum: 1, maximum: 16, default: 2, description: How many may capture at once.}
      max_duration_s: {type: integer, minimum: 1, maximum: 86400, default: 86400, description: The longest recording.}
      max_segment_s: {type: integer, minimum: 1, maximum: 3600, default: 15, description: The longest segment.}
