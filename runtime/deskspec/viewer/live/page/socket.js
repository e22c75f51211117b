// The socket to the desktop, which reconnects by itself. spec/view-messages.yaml describes its messages.

export const CLOSE_STOPPED = 1012;
export const CLOSE_UNAUTHORIZED = 4401;
export const CLOSE_FULL = 4429;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

// `on` has a function for each type of message, and `closed`. A picture's also gets its PNGs.
export function connect(token, on) {
  const address = new URL("socket", location.href.replace(/^http/, "ws"));
  let socket;
  let retryMs = FIRST_RETRY_MS;

  function send(type, fields) {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, ...fields }));
  }

  function open() {
    let picture = null;
    let pngs = [];
    socket = new WebSocket(address);
    socket.onopen = () => send("hello", { token });
    socket.onmessage = ({ data }) => {
      retryMs = FIRST_RETRY_MS;
      if (typeof data === "string") {
        const message = JSON.parse(data);
        if (message.type === "picture") [picture, pngs] = [message, []];
        else on[message.type]?.(message);
      } else {
        pngs.push(data);
      }
      if (picture && pngs.length === picture.patches.length) {
        on.picture(picture, pngs);
        picture = null;
      }
    };
    socket.onclose = ({ code }) => {
      on.closed(code);
      if (code === CLOSE_UNAUTHORIZED) return;
      setTimeout(open, retryMs);
      retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
    };
  }

  open();
  return send;
}
