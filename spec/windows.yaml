# yaml-language-server: $schema=../docs/meta-schema.json
extension: urn:deskspec:windows/v1
summary: List the desktop's windows, and bring one to the front.
description: |
  The methods are for the controller. The tools do the same for agents, and are hidden until the controller enables them
  by name. Activating takes a turn in the input queue, and counts as an input for `others_since_frame`.

errors:
  focus_refused: {status: 409, applied: unknown, summary: "The window was asked to the front, but didn't get the keyboard."}

methods:
  list:
    summary: List the windows, from the front to the back.
    verb: GET
    effect: read
    failure: internal
    response: {$ref: "#/$defs/WindowList"}
    errors: [device_unavailable]
    examples:
      - request: {}
        response:
          windows:
            - &terminal {id: 4194316, title: Terminal, class: XTerm, instance: xterm, x: 240, y: 160, width: 800,
              height: 480, active: true, minimised: false}

  activate:
    summary: Bring a window to the front and give it the keyboard, even if it is minimised.
    description: It answers with the window once that has the keyboard.
    effect: write
    failure: delivery_failed
    request:
      type: object
      required: [id]
      properties:
        id: {$ref: "#/$defs/WindowId"}
    response: {$ref: "#/$defs/Window"}
    errors: [invalid_argument, target_unavailable, focus_refused, timeout, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {id: 4194316}
        response: *terminal

tools:
  computer_windows_list:
    summary: List the open windows, from the front to the back.
    description: Minimised ones are listed too. Places are in pixels of the whole screen.
    python_name: agent_list
    hidden: true
    effect: read
    annotations: {openWorldHint: false}
    failure: internal
    response: {$ref: "#/$defs/WindowList"}
    errors: [device_unavailable]
    examples:
      - request: {}
        response: {windows: [*terminal]}

  computer_windows_activate:
    summary: Bring a window to the front and give it the keyboard, even if it is minimised.
    python_name: agent_activate
    hidden: true
    effect: write
    annotations: {openWorldHint: false}
    failure: delivery_failed
    request:
      type: object
      required: [id]
      properties:
        id: {$ref: "#/$defs/WindowId"}
        screenshot: {$ref: "computer.yaml#/$defs/ThenScreenshot"}
    response: {$ref: "computer.yaml#/$defs/InputResult"}
    errors: [invalid_argument, target_unavailable, focus_refused, timeout, input_busy, device_unavailable, delivery_failed]
    examples:
      - request: {id: 4194316}
        response: {summary: Activated window 4194316., applied: "yes", delivery: foreground, others_since_frame: 0}

$defs:
  WindowId:
    type: integer
    minimum: 0
    description: "The window's id, from the list. Once the window has closed, another may get it."
  WindowList:
    type: object
    description: The windows of apps. Menus and tooltips are not among them.
    required: [windows]
    properties:
      windows: {type: array, items: {$ref: "#/$defs/Window"}, description: "In stacking order, the frontmost first."}
  Window:
    type: object
    description: A window. Its box is that of its content, without the title bar, and may reach beyond the screen.
    required: [id, title, class, instance, x, y, width, height, active, minimised]
    properties:
      id: {$ref: "#/$defs/WindowId"}
      title: {type: string, description: "Its title, which may be empty."}
      class: {type: string, description: "The kind of app. On X11, the second name of WM_CLASS."}
      instance: {type: string, description: "The name that the app was started under. On X11, the first name of WM_CLASS."}
      x: {type: integer, description: "Its left edge, in screen units from the screen's."}
      y: {type: integer, description: "Its top edge, in screen units from the screen's."}
      width: {type: integer, description: Its width in screen units.}
      height: {type: integer, description: Its height in screen units.}
      active: {type: boolean, description: Whether it has the keyboard.}
      minimised: {type: boolean, description: Whether it is minimised. Its box is then where it would come back.}
