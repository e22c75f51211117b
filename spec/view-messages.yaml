# yaml-language-server: $schema=../docs/meta-schema.json
summary: The messages on the live view's WebSocket.
description: |
  Each text message is one JSON object with a `type`. A viewer starts with `hello`, and ignores types that it doesn't
  know. Points are in pixels of the picture, from its top left corner.

$defs:
  FromViewer:
    description: What a viewer sends. From `move` on, it must have taken over.
    oneOf:
      - $ref: "#/$defs/Hello"
      - $ref: "#/$defs/Shown"
      - $ref: "#/$defs/TakeOver"
      - $ref: "#/$defs/GiveBack"
      - $ref: "#/$defs/Move"
      - $ref: "#/$defs/ButtonChange"
      - $ref: "#/$defs/Scroll"
      - $ref: "#/$defs/Chord"
      - $ref: "#/$defs/Text"
      - $ref: "#/$defs/LetGo"

  Hello:
    description: The first message.
    type: object
    required: [type, token]
    properties:
      type: {type: string, const: hello}
      token: {type: string, description: The view token or the control token.}

  Shown:
    description: The last picture is drawn. No other is sent before this.
    type: object
    required: [type]
    properties:
      type: {type: string, const: shown}

  TakeOver:
    description: Take the mouse and keyboard, from another viewer if one has them. Agents' input waits until they are given back.
    type: object
    required: [type, token]
    properties:
      type: {type: string, const: take_over}
      token: {type: string, description: The control token.}

  GiveBack:
    description: Go back to watching, once the input that was sent is delivered.
    type: object
    required: [type]
    properties:
      type: {type: string, const: give_back}

  Move:
    description: Move the pointer. Of several that wait for a turn, only the last is delivered.
    type: object
    required: [type, x, y]
    properties:
      type: {type: string, const: move}
      x: {$ref: "#/$defs/Coordinate"}
      y: {$ref: "#/$defs/Coordinate"}

  ButtonChange:
    description: Press or release a mouse button. One is held at a time.
    type: object
    required: [type, x, y, button, down, modifiers]
    properties:
      type: {type: string, const: button}
      x: {$ref: "#/$defs/Coordinate"}
      y: {$ref: "#/$defs/Coordinate"}
      button: {$ref: "computer.yaml#/$defs/Button"}
      down: {type: boolean, description: Whether it is pressed.}
      modifiers: {$ref: "#/$defs/Modifiers"}

  Scroll:
    description: Turn the wheel.
    type: object
    required: [type, x, y, direction, amount, modifiers]
    properties:
      type: {type: string, const: scroll}
      x: {$ref: "#/$defs/Coordinate"}
      y: {$ref: "#/$defs/Coordinate"}
      direction: {$ref: "computer.yaml#/$defs/Direction"}
      amount: {type: integer, minimum: 1, maximum: 20, description: In notches.}
      modifiers: {$ref: "#/$defs/Modifiers"}

  Chord:
    description: Press keys in order, and release them in reverse.
    type: object
    required: [type, keys]
    properties:
      type: {type: string, const: chord}
      keys: {type: array, minItems: 1, maxItems: 5, items: {type: string}, description: As for `computer_key`.}

  Text:
    description: Type text.
    type: object
    required: [type, text]
    properties:
      type: {type: string, const: text}
      text: {type: string, minLength: 1, maxLength: 10000, description: As for `computer_type`.}

  LetGo:
    description: Release whatever is held, and stay in control.
    type: object
    required: [type]
    properties:
      type: {type: string, const: let_go}

  Coordinate: {type: integer, minimum: 0, maximum: 65535, description: In pixels. Past the edge counts as on it.}

  Modifiers:
    description: The keys that are held meanwhile.
    type: array
    uniqueItems: true
    items: {type: string, enum: [Control, Alt, Shift, Meta]}

  ToViewer:
    description: What the server sends as text.
    oneOf:
      - $ref: "#/$defs/Welcome"
      - $ref: "#/$defs/Company"
      - $ref: "#/$defs/Picture"
      - $ref: "#/$defs/NoPicture"
      - $ref: "#/$defs/Action"
      - $ref: "#/$defs/Refusal"

  Welcome:
    description: The answer to `hello`.
    type: object
    required: [type, version, name, needs_token]
    properties:
      type: {type: string, const: welcome}
      version: {type: integer, const: 1, description: The version of these messages.}
      name: {type: string, description: The name on the desktop's card.}
      needs_token: {type: boolean, description: False if the server is open and anyone may take over.}

  Company:
    description: Who is here. It is sent after `welcome`, and whenever it changes.
    type: object
    required: [type, viewers, control]
    properties:
      type: {type: string, const: company}
      viewers: {type: integer, description: "How many are watching, this one included."}
      control: {type: string, enum: [nobody, you, another], description: Which viewer has taken over.}

  Picture:
    description: What has changed since this viewer's last picture. One binary message, a PNG, follows for each patch.
    type: object
    required: [type, width, height, patches]
    properties:
      type: {type: string, const: picture}
      width: {type: integer, description: Of the whole screen. At a new size the patches cover all of it.}
      height: {type: integer, description: Of the whole screen.}
      patches: {type: array, items: {$ref: "#/$defs/Place"}, description: Where each PNG's top left corner goes.}
      pointer: {$ref: "#/$defs/Place", description: "Where the pointer is, if the driver knows."}

  Place:
    description: A pixel of the picture.
    type: object
    required: [x, y]
    properties:
      x: {type: integer, description: From the left.}
      y: {type: integer, description: From the top.}

  NoPicture:
    description: The screen can't be captured. A `picture` follows when it can.
    type: object
    required: [type, reason]
    properties:
      type: {type: string, const: no_picture}
      reason: {type: string, description: For a person to read.}

  Action:
    description: Something that was done to the desktop.
    type: object
    required: [type, event, missed]
    properties:
      type: {type: string, const: action}
      event: {type: object, description: "An event as an episode stores it, with long values cut short. Its `t` counts from `welcome`, and is negative if it began earlier."}
      missed: {type: integer, description: How many before it were dropped because this viewer fell behind or came late.}

  Refusal:
    description: A message had no effect, or its input failed. The socket stays open.
    type: object
    required: [type, code, message]
    properties:
      type: {type: string, const: refusal}
      code: {type: string, description: One of the core's error codes.}
      message: {type: string, description: For a person to read.}
