// A person's mouse and keyboard, as messages. Text comes through a hidden field, so that dead keys, input methods and
// pasting work as they do anywhere else.

const BUTTONS = ["left", "middle", "right", "back", "forward"];
const MODIFIERS = { Control: "ctrlKey", Alt: "altKey", Shift: "shiftKey", Meta: "metaKey" };
const NOT_SENT = new Set([...Object.keys(MODIFIERS), "AltGraph", "CapsLock", "NumLock", "Dead", "Process", "Unidentified"]);
const IS_MAC = navigator.platform.startsWith("Mac");
const PIXELS_PER_NOTCH = [100, 3, 1]; // By the wheel event's deltaMode.
const MAX_NOTCHES = 20;
const MAX_TEXT = 10000;

const modifiersOf = (event) => Object.keys(MODIFIERS).filter((name) => event[MODIFIERS[name]]);

// It is live while `field` is enabled.
export function forwardInput({ frame, field, screen, send, giveBack, warn }) {
  const on = (target, type, handle) =>
    target.addEventListener(type, (event) => field.disabled || handle(event), { passive: false });
  const wheel = { x: 0, y: 0 };

  function button(event, down) {
    event.preventDefault();
    field.focus({ preventScroll: true });
    if (down) frame.setPointerCapture(event.pointerId);
    const name = BUTTONS[event.button];
    if (name) send("button", { ...screen.pointOf(event), button: name, down, modifiers: modifiersOf(event) });
  }

  function scroll(event, axis, delta, directions) {
    wheel[axis] += delta / PIXELS_PER_NOTCH[event.deltaMode];
    const notches = Math.trunc(wheel[axis]);
    wheel[axis] -= notches;
    if (!notches) return;
    const [direction, amount] = [directions[Number(notches > 0)], Math.min(Math.abs(notches), MAX_NOTCHES)];
    send("scroll", { ...screen.pointOf(event), direction, amount, modifiers: modifiersOf(event) });
  }

  function typeField() {
    const text = field.value.toWellFormed();
    field.value = "";
    if (text.length > MAX_TEXT) warn(`Nothing was typed: paste at most ${MAX_TEXT.toLocaleString("en")} characters.`);
    else if (text) send("text", { text });
  }

  function key(event) {
    if (event.isComposing || event.keyCode === 229 || NOT_SENT.has(event.key)) return;
    const isCharacter = [...event.key].length === 1;
    const isShortcut = event.ctrlKey || event.metaKey || (event.altKey && !IS_MAC);
    if (isCharacter && (!isShortcut || event.getModifierState("AltGraph"))) return;
    const name = isCharacter ? shortcutLetter(event) : event.key;
    if (name === "v" && (IS_MAC ? event.metaKey : event.ctrlKey && event.shiftKey)) return;
    event.preventDefault();
    if (name === "g" && event.ctrlKey && event.altKey) giveBack();
    else send("chord", { keys: [...modifiersOf(event), name] });
  }

  on(frame, "pointerdown", (event) => button(event, true));
  on(frame, "pointerup", (event) => button(event, false));
  on(frame, "pointermove", (event) => {
    // While several buttons are down, the release of one comes as a move.
    if (event.button >= 0) send("let_go");
    send("move", screen.pointOf(event));
  });
  on(frame, "pointercancel", () => send("let_go"));
  on(frame, "contextmenu", (event) => event.preventDefault());
  on(frame, "wheel", (event) => {
    event.preventDefault();
    scroll(event, "x", event.deltaX, ["left", "right"]);
    scroll(event, "y", event.deltaY, ["up", "down"]);
  });
  // The keyboard is the desktop's wherever on the page the focus has gone.
  on(document, "click", () => field.focus({ preventScroll: true }));
  on(document, "keydown", (event) => {
    field.focus({ preventScroll: true });
    key(event);
  });
  on(field, "input", (event) => event.isComposing || typeField());
  on(field, "compositionend", typeField);
  on(field, "blur", () => send("let_go"));
}

// On a layout without Latin letters, a shortcut goes by the key's place.
function shortcutLetter({ key, code }) {
  return key > "~" && /^Key[A-Z]$/.test(code) ? code[3].toLowerCase() : key.toLowerCase();
}
