# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:agentenv:computer/v1
summary: A screen to look at, with a mouse and a keyboard.
description: |
  Every screenshot is a frame with an id, and every point is given in a frame: the one named, or else the caller's
  latest. The origin is the frame's top left corner. A point outside its frame is refused, never pulled into range.
  A frame is stale while the display's size or scale differs from the one that it shows.

  Input from all callers goes through one queue, first come first served. A refused call delivers nothing; a call that
  fails after some of it was delivered has `applied: unknown`. A caller is a role: each has its own latest frame and its
  own held keys.

  An action has settled when the work that it set off has ended and been drawn. Every screenshot waits for that.

params:
  type: object
  properties:
    buttons:
      type: array
      items: {$ref: "#/$defs/Button"}
      default: [left]
      description: The mouse buttons that exist. It always holds `left`.
    max_click_count: {type: integer, minimum: 1, default: 1, description: The most clicks in one call.}
    keys:
      anyOf:
        - {type: string, const: all}
        - {type: array, items: {type: string}}
      default: all
      description: The keys and modifiers that can be pressed. It does not limit typed text.
    max_text_length: {type: integer, minimum: 1, default: 10000, description: The most code points typed in one call.}
    max_wait_ms: {type: integer, minimum: 60000, default: 60000, description: The longest wait.}
    max_drag_points: {type: integer, minimum: 2, default: 2, description: The most points in a drag's path.}
    max_duration_ms: {type: integer, minimum: 0, default: 10000, description: The longest drag.}
    max_key_repeat: {type: integer, minimum: 1, default: 100, description: The most repeats of a chord.}
    max_scroll_amount: {type: integer, minimum: 1, default: 100, description: The most wheel notches in one call.}
    delivery:
      type: string
      enum: [foreground]
      default: foreground
      description: Input moves the real pointer and goes to the window that has the focus.
    platform: {$ref: "#/$defs/Platform"}
    supports:
      type: array
      items: {$ref: "#/$defs/Support"}
      default: []
      description: The platforms that the driver says it runs on. Nothing enforces it.
    default_data_paths:
      type: array
      items: {$ref: "core.yaml#/$defs/RelativePath"}
      default: [Desktop, Documents, Downloads]
      description: The files and folders of the home that `data/get` returns when it is given no paths.

constants:
  SETTINGS_VARIABLE: {value: AGENTENV_COMPUTER_SETTINGS, summary: The environment variable that holds the settings as JSON.}
  KEPT_FRAMES: {value: 64, summary: "How many frames are kept, over all callers. The oldest goes first."}
  SETTLE_WORK_MS: {value: 10000, summary: "The longest wait for known work, such as a running program or a request."}
  SETTLE_LOOP_MS: {value: 3000, summary: "The longest wait for a repeating timer, which may never end."}
  SETTLE_DRAWING_MS: {value: 2000, summary: The longest wait for drawing that no known work explains.}
  SETTLE_QUIET_MS: {value: 100, summary: How long the screen must be still where pixels are the only evidence.}
  DEFAULT_JPEG_QUALITY: {value: 85, summary: The quality of a JPEG screenshot that asks for none.}

tools:
  computer_screenshot:
    summary: Take a screenshot, which becomes your latest frame.
    description: >-
      Other tools take points in your latest frame unless you name another. With `region`, cut a part out of a frame
      that you already have, without capturing again; points are then relative to that cut.
    live_description: "The default space is {default_space}."
    effect: read
    annotations: {openWorldHint: false}
    request:
      type: object
      properties:
        region:
          type: array
          items: {type: number}
          minItems: 4
          maxItems: 4
          description: "[x0, y0, x1, y1] to cut out of a frame. The right and bottom edges are left out."
        format: {type: string, enum: [png, jpeg], default: png, description: "png is exact; jpeg is smaller for photos."}
        quality: {type: integer, minimum: 1, maximum: 95, description: "For jpeg only. Default: 85."}
        frame_id: {$ref: "#/$defs/FrameChoice", description: "The frame to cut `region` from. Default: your latest."}
        space: {$ref: "#/$defs/Space"}
        norm_scale: {$ref: "#/$defs/NormScale"}
    response:
      type: object
      x-text: summary
      x-image: true
      required: [summary, frame_id, width, height, display, captured_at]
      properties:
        summary: {$ref: "#/$defs/Summary"}
        frame_id: {$ref: "#/$defs/FrameId"}
        width: {type: integer, description: The image's width in pixels.}
        height: {type: integer, description: The image's height in pixels.}
        display: {$ref: "#/$defs/Display"}
        parent_frame_id: {$ref: "#/$defs/FrameId", description: The frame that this one was cut from.}
        captured_at: {$ref: "#/$defs/CapturedAt"}
        settled: {$ref: "#/$defs/Settled", description: "If it had to wait for an action, whether that finished."}
        busy: {$ref: "#/$defs/Busy"}
    errors: [invalid_argument, out_of_bounds, stale_frame, device_unavailable]
    examples:
      - request: {}
        response:
          summary: Frame f1 (1280x800).
          frame_id: f1
          width: 1280
          height: 800
          display: {width: 1280, height: 800, scale: 1}
          captured_at: "2026-01-05T09:30:00.250000Z"
      - request: {region: [100, 50, 500, 350], format: jpeg, quality: 60}
        response:
          summary: Frame f2 (400x300), cut from f1 at (100, 50). Points are now relative to this cut, unless you pass frame_id.
          frame_id: f2
          width: 400
          height: 300
          display: {width: 1280, height: 800, scale: 1}
          parent_frame_id: f1
          captured_at: "2026-01-05T09:30:00.250000Z"

  computer_click:
    summary: Click at a point of a screenshot.
    description: If this computer has pointer tools, leave out `x`, `y` and `frame_id` to click where the pointer is.
    live_description: "The default space is {default_space}."
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request:
      type: object
      properties:
        x: {$ref: "#/$defs/X"}
        y: {$ref: "#/$defs/Y"}
        button: {$ref: "#/$defs/ButtonChoice"}
        count:
          type: integer
          minimum: 1
          x-bounds: {maximum: max_click_count}
          default: 1
          description: 2 is a double click.
        modifiers: {$ref: "#/$defs/Modifiers"}
        screenshot: {$ref: "#/$defs/ThenScreenshot"}
        frame_id: {$ref: "#/$defs/FrameChoice"}
        space: {$ref: "#/$defs/Space"}
        norm_scale: {$ref: "#/$defs/NormScale"}
    response: {$ref: "#/$defs/InputResult"}
    errors: [invalid_argument, out_of_bounds, stale_frame, unsupported, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {x: 640, y: 400}
        response: {summary: Clicked left., applied: "yes", delivery: foreground, others_since_frame: 0}
      - request: {x: 500, y: 500, space: norm, modifiers: [Shift], screenshot: true}
        response:
          summary: Clicked left. Frame f2 (1280x800).
          applied: "yes"
          delivery: foreground
          others_since_frame: 0
          settled: true
          changed: true
          frame:
            frame_id: f2
            width: 1280
            height: 800
            display: {width: 1280, height: 800, scale: 1}
            captured_at: "2026-01-05T09:30:01.500000Z"

  computer_drag:
    summary: Press a button at the first point of a path, move along it, and release at the last.
    live_description: "The default space is {default_space}."
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request:
      type: object
      required: [path]
      properties:
        path:
          type: array
          items: {type: array, items: {type: number}, minItems: 2, maxItems: 2}
          minItems: 2
          x-bounds: {maxItems: max_drag_points}
          description: The points to pass through, each [x, y].
        button: {$ref: "#/$defs/ButtonChoice"}
        duration_ms:
          type: integer
          minimum: 0
          x-bounds: {maximum: max_duration_ms}
          description: How long the whole move takes.
        modifiers: {$ref: "#/$defs/Modifiers"}
        screenshot: {$ref: "#/$defs/ThenScreenshot"}
        frame_id: {$ref: "#/$defs/FrameChoice"}
        space: {$ref: "#/$defs/Space"}
        norm_scale: {$ref: "#/$defs/NormScale"}
    response: {$ref: "#/$defs/InputResult"}
    errors: [invalid_argument, out_of_bounds, stale_frame, unsupported, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {path: [[100, 100], [300, 100]], duration_ms: 200}
        response: {summary: Dragged left through 2 points., applied: "yes", delivery: foreground, others_since_frame: 0}

  computer_scroll:
    summary: Turn the mouse wheel over a point of a screenshot.
    description: If this computer has pointer tools, leave out `x`, `y` and `frame_id` to scroll where the pointer is.
    live_description: "The default space is {default_space}."
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request:
      type: object
      required: [direction]
      properties:
        direction: {$ref: "#/$defs/Direction"}
        x: {$ref: "#/$defs/X"}
        y: {$ref: "#/$defs/Y"}
        amount:
          type: integer
          minimum: 1
          x-bounds: {maximum: max_scroll_amount}
          default: 3
          description: Wheel notches, not pixels. One notch is a few lines.
        modifiers: {$ref: "#/$defs/Modifiers"}
        screenshot: {$ref: "#/$defs/ThenScreenshot"}
        frame_id: {$ref: "#/$defs/FrameChoice"}
        space: {$ref: "#/$defs/Space"}
        norm_scale: {$ref: "#/$defs/NormScale"}
    response: {$ref: "#/$defs/InputResult"}
    errors: [invalid_argument, out_of_bounds, stale_frame, unsupported, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {direction: down, x: 640, y: 400, amount: 5}
        response: {summary: Scrolled down by 5., applied: "yes", delivery: foreground, others_since_frame: 0}

  computer_type:
    summary: Type text into whatever has the keyboard focus.
    description: Any language works. A newline presses Enter and a tab presses Tab. For shortcuts, use computer_key.
    python_name: type_text
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request:
      type: object
      required: [text]
      properties:
        text:
          type: string
          minLength: 1
          x-bounds: {maxLength: max_text_length}
          description: The exact text, without control characters other than line ends and tabs.
        screenshot: {$ref: "#/$defs/ThenScreenshot"}
    response: {$ref: "#/$defs/InputResult"}
    errors: [invalid_argument, unsupported, target_unavailable, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {text: "ls -l\n"}
        response: {summary: Typed 6 characters., applied: "yes", delivery: foreground, others_since_frame: 0}

  computer_key:
    summary: Press one key, or several together as a shortcut.
    description: The keys go down in order and come up in reverse. For text, use computer_type.
    effect: write
    annotations: {destructiveHint: true, openWorldHint: true}
    failure: delivery_failed
    request:
      type: object
      required: [keys]
      properties:
        keys: {$ref: "#/$defs/Keys"}
        repeat:
          type: integer
          minimum: 1
          x-bounds: {maximum: max_key_repeat}
          default: 1
          description: How many times to press them.
        screenshot: {$ref: "#/$defs/ThenScreenshot"}
    response: {$ref: "#/$defs/InputResult"}
    errors: [invalid_argument, unsupported, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {keys: [Control, s]}
        response: {summary: Pressed Control+s., applied: "yes", delivery: foreground, others_since_frame: 0}

  computer_wait:
    summary: Wait for something slow, such as a page that is loading.
    effect: read
    annotations: {openWorldHint: false}
    request:
      type: object
      properties:
        ms: {type: integer, minimum: 0, x-bounds: {maximum: max_wait_ms}, default: 1000, description: Milliseconds to wait.}
        screenshot: {$ref: "#/$defs/ThenScreenshot", description: "Return a screenshot afterwards, once the screen has settled."}
    response:
      type: object
      x-text: summary
      x-image: true
      required: [summary, waited_ms]
      properties:
        summary: {$ref: "#/$defs/Summary"}
        waited_ms: {type: integer, description: "The wait that was asked for, or less if the client would have timed out."}
        frame: {$ref: "#/$defs/Frame"}
        settled: {$ref: "#/$defs/Settled"}
        busy: {$ref: "#/$defs/Busy"}
    errors: [invalid_argument, device_unavailable]
    examples:
      - request: {ms: 50}
        response: {summary: Waited 50 ms., waited_ms: 50}

$defs:
  # What the tools' requests share.
  X: {type: number, description: From the frame's left edge.}
  Y: {type: number, description: From the frame's top edge.}
  FrameChoice: {type: string, x-blank-is-absent: true, description: "The frame that points refer to. Default: your latest."}
  Space:
    type: string
    enum: [frame, norm]
    description: "frame: points are pixels of the frame. norm: each axis runs from 0 to norm_scale."
  NormScale: {type: integer, minimum: 1, maximum: 1000000, description: "The right and bottom edges, in norm space."}
  Button: {type: string, enum: [left, right, middle, back, forward], description: A mouse button.}
  ButtonChoice:
    $ref: "#/$defs/Button"
    x-bounds: {enum: buttons}
    x-error: unsupported
    x-blank-is-absent: true
    description: "Default: left."
  Direction: {type: string, enum: [up, down, left, right], description: down shows what is lower on the page.}
  Keys:
    type: array
    items: {type: string}
    minItems: 1
    maxItems: 64
    description: >-
      One key in each entry, as in ["Control", "c"]: a single character (" " is the space bar) or a W3C name, such as
      Enter, Tab, Escape, Backspace, Delete, ArrowUp, PageDown, Home, F5, Control, Shift, Alt or Meta.
      A capital letter adds Shift.
  Modifiers:
    type: array
    items: {type: string}
    maxItems: 64
    description: "Keys to hold meanwhile: Control, Shift, Alt, Meta."
  ThenScreenshot: {type: boolean, default: false, description: "Return a screenshot afterwards, once the action has taken effect."}
  NamedKey:
    $comment: For drivers; a request takes any case, so it can't refer to this.
    type: string
    description: The W3C key values that are not a single character. Case does not matter in a request.
    enum: [
      Alt, AltGraph, CapsLock, Control, Fn, FnLock, Hyper, Meta, NumLock, ScrollLock, Shift, Super, Symbol, SymbolLock,
      Enter, Tab, ArrowDown, ArrowLeft, ArrowRight, ArrowUp, End, Home, PageDown, PageUp,
      Backspace, Clear, Copy, CrSel, Cut, Delete, EraseEof, ExSel, Insert, Paste, Redo, Undo,
      Accept, Again, Attn, Cancel, ContextMenu, Escape, Execute, Find, Help, Pause, Play, Props, Select, ZoomIn, ZoomOut,
      BrightnessDown, BrightnessUp, Eject, LogOff, Power, PowerOff, PrintScreen, Hibernate, Standby, WakeUp,
      F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12, F13, F14, F15, F16, F17, F18, F19, F20, F21, F22, F23, F24,
      AudioVolumeDown, AudioVolumeMute, AudioVolumeUp, MediaPlayPause, MediaStop, MediaTrackNext, MediaTrackPrevious,
      BrowserBack, BrowserFavorites, BrowserForward, BrowserHome, BrowserRefresh, BrowserSearch, BrowserStop
    ]

  # What their results share.
  Summary: {type: string, description: "What happened, in one line."}
  FrameId: {type: string, description: "The frame's id: f1, f2 and so on."}
  CapturedAt: {type: string, description: "When the screen was captured: RFC 3339 in UTC, with microseconds."}
  Settled: {type: boolean, description: Whether the action's work had ended and been drawn when the frame was taken.}
  BusyKind:
    type: string
    enum: [program, network, timer, animation, drawing]
    description: >-
      program: a program or a page's script is running. network: a request, a page or a download is loading. timer: a
      short timer is pending. animation: one has yet to end. drawing: the screen is changing.
  Busy:
    type: array
    items: {$ref: "#/$defs/BusyKind"}
    description: What was still going when the frame was taken. Present only if `settled` is false.
  Display:
    type: object
    description: The whole screen.
    required: [width, height, scale]
    properties:
      width: {type: integer, description: Its width in screen units.}
      height: {type: integer, description: Its height in screen units.}
      scale: {type: number, description: Pixels of a capture to one screen unit.}
  Frame:
    type: object
    description: A picture of the screen, or a part cut from one. It is never resized.
    required: [frame_id, width, height, display, captured_at]
    properties:
      frame_id: {$ref: "#/$defs/FrameId"}
      width: {type: integer, description: The image's width in pixels.}
      height: {type: integer, description: The image's height in pixels.}
      display: {$ref: "#/$defs/Display"}
      parent_frame_id: {$ref: "#/$defs/FrameId", description: The frame that this one was cut from.}
      captured_at: {$ref: "#/$defs/CapturedAt"}
  Effect:
    type: object
    description: What the driver confirmed about an input. What it doesn't know is left out.
    properties:
      focus_changed: {type: boolean, description: Whether the keyboard focus moved.}
      pointer_moved: {type: boolean, description: Whether the pointer moved.}
      clipboard_used: {type: boolean, description: Whether text went through the clipboard.}
      detail: {type: string, description: Anything else that the caller should know.}
  InputResult:
    type: object
    description: An input that was delivered.
    x-text: summary
    x-image: true
    required: [summary, applied, delivery, others_since_frame]
    properties:
      summary: {$ref: "#/$defs/Summary"}
      applied: {type: string, enum: ["yes", "no", unknown], description: Whether the input took place. On success it is yes.}
      delivery: {type: string, enum: [foreground, background], description: How it was delivered.}
      others_since_frame:
        type: integer
        description: How many inputs of other callers came between the frame that you acted on and this one.
      effect: {$ref: "#/$defs/Effect"}
      frame: {$ref: "#/$defs/Frame", description: "The screenshot that was asked for, unless its capture failed."}
      settled: {$ref: "#/$defs/Settled"}
      busy: {$ref: "#/$defs/Busy"}
      changed: {type: boolean, description: "Whether the frame differs in any pixel from the screen before the input."}

  # The card's parts.
  Platform:
    type: object
    description: What the computer runs on. What is not known is left out.
    properties:
      os: {type: string, description: "linux, macos, windows, or the runtime's own name for another."}
      distribution: {type: string, description: "On Linux, the ID of os-release."}
      version: {type: string, description: "On Linux, the VERSION_ID of os-release."}
      arch: {type: string, description: "amd64, arm64, or the machine's own name in lower case."}
      display: {type: string, description: "On Linux, x11 or wayland."}
  OneOrSeveral:
    description: One value, or any of several.
    anyOf:
      - {type: string}
      - {type: array, items: {type: string}}
  Support:
    type: object
    description: Every combination of these values is a platform that the driver runs on.
    required: [os]
    properties:
      os:
        type: object
        description: The operating system.
        required: [type]
        properties:
          type: {type: string, description: "As a platform's `os`."}
          distribution: {$ref: "#/$defs/OneOrSeveral", description: The distributions.}
          version: {$ref: "#/$defs/OneOrSeveral", description: Their versions.}
          display: {$ref: "#/$defs/OneOrSeveral", description: The display servers.}
      arch: {$ref: "#/$defs/OneOrSeveral", description: The processor architectures.}

  Settings:
    $comment: Read at start, and not over the wire.
    type: object
    description: What AGENTENV_COMPUTER_SETTINGS holds. It is read at start; later changes are kept in memory only.
    additionalProperties: false
    properties:
      data_paths:
        type: array
        items: {$ref: "core.yaml#/$defs/RelativePath"}
        default: [Desktop, Documents, Downloads]
        description: The card's `default_data_paths`.
      default_space: {$ref: "#/$defs/Space", default: frame, description: The space of a call that names none.}
      default_norm_scale: {$ref: "#/$defs/NormScale", default: 1000, description: The scale of a call that names none.}
      queue_wait_s:
        type: number
        exclusiveMinimum: 0
        maximum: 3600
        default: 30
        description: The longest wait for a turn in the input queue.
      settle_quiet_ms:
        type: integer
        minimum: 0
        maximum: 60000
        description: >-
          How long the screen must be still before a frame is taken after input. 0 takes it at once. By default the
          frame is taken as soon as the action's work has been drawn.
      settle_timeout_ms:
        type: integer
        minimum: 0
        maximum: 60000
        description: The longest wait for an action to settle. By default it depends on what is still going.
      tap_hold_ms: {type: integer, minimum: 0, maximum: 1000, default: 0, description: How long a tapped key stays down.}
      type_delay_ms: {type: integer, minimum: 0, maximum: 1000, default: 0, description: The gap between typed characters.}
      max_hold_ms:
        type: integer
        minimum: 0
        maximum: 600000
        default: 10000
        description: The longest `hold_ms`, and the time after which held keys go up by themselves.
      layout: {type: string, default: us, description: The keyboard layout.}
      drag_duration_ms:
        type: integer
        minimum: 0
        description: >-
          The duration of a drag that names none. By default it goes as fast as the app follows, or takes 500 ms where
          that can't be seen.
      exec_output_bytes: {type: integer, minimum: 1, default: 1048576, description: The most that is kept of each output stream.}
      exec_timeout_s:
        type: number
        exclusiveMinimum: 0
        maximum: 3600
        default: 60
        description: The timeout of a command that names none.
