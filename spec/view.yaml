# yaml-language-server: $schema=../docs/meta-schema.json
# Apart from view-messages.yaml, so that starting a desktop builds none of its models.
summary: The live view's paths, limits and close codes.

constants:
  PAGE_PATH: {value: /view/, summary: "The page. `view_url` adds `#token=` and the view token."}
  SOCKET_PATH: {value: /view/socket, summary: The WebSocket.}
  PERSON_ROLE: {value: person, summary: The role of whoever has taken over the mouse and keyboard.}
  HELLO_WITHIN_S: {value: 5, summary: A socket that has sent no `hello` by then is closed.}
  MAX_VIEWERS: {value: 16, summary: How many may watch one desktop at once.}
  MAX_MESSAGE_BYTES: {value: 65536, summary: A larger message from a viewer closes its socket with 1009.}
  MAX_HISTORY: {value: 500, summary: How many of the latest actions a new viewer is sent.}
  CLOSE_STOPPED: {value: 1012, summary: The close code when the desktop is stopped or changes hands.}
  CLOSE_BAD_MESSAGE: {value: 4400, summary: The close code for a message that isn't a `FromViewer` or is out of turn.}
  CLOSE_UNAUTHORIZED: {value: 4401, summary: The close code for a token that doesn't open the view.}
  CLOSE_NO_HELLO: {value: 4408, summary: The close code for a socket that stayed silent.}
  CLOSE_FULL: {value: 4429, summary: The close code for one viewer too many.}
