// The live view: what state it is in, and who has the mouse and keyboard.

import { ActionList } from "./list.js";
import { forwardInput } from "./input.js";
import { CLOSE_FULL, CLOSE_STOPPED, CLOSE_UNAUTHORIZED, connect } from "./socket.js";
import { Screen } from "./screen.js";

const WARNING_MS = 5000;
const PROBLEMS = {
  lost: ["Reconnecting", "warn", "The desktop doesn't answer", "This page keeps trying, and carries on when it is back."],
  stopped: ["Stopped", "plain", "The desktop was stopped", "Each start prints a new Watch link."],
  full: ["Waiting", "warn", "Too many are watching", "This page joins as soon as another viewer leaves."],
  refused: ["No access", "bad", "This link doesn't open the desktop", "Each start makes a new one. Open the whole Watch link that deskspec up printed."],
  dark: ["No picture", "warn", "The screen is unavailable"],
};

const byId = (id) => document.getElementById(id);
const screen = new Screen(byId("screen"), byId("picture"), byId("pointer"));
const actionList = new ActionList(byId);
const state = { connected: false, trouble: null, reason: "", control: "nobody", viewers: 0, size: "", needsToken: true };
let controlToken = ""; // Kept in memory only.
let warningTimer;

const send = connect(new URLSearchParams(location.hash.slice(1)).get("token") ?? "", {
  welcome({ name, needs_token }) {
    byId("name").textContent = name === "deskspec" ? "Live view" : name; // The brand says that already.
    document.title = `${name} · live view`;
    actionList.restart();
    update({ connected: true, trouble: null, needsToken: needs_token });
  },
  company({ viewers, control }) {
    if (state.control === "you" && control === "another") warn("Another viewer has taken over.");
    update({ viewers, control });
  },
  async picture(picture, pngs) {
    update({ trouble: null, size: `${picture.width} × ${picture.height}` });
    await screen.draw(picture, pngs);
    send("shown");
  },
  no_picture: ({ reason }) => update({ trouble: "dark", reason: sentence(reason) }),
  action: ({ event, missed }) => actionList.add(event, missed),
  refusal({ code, message }) {
    if (code === "unauthorized") askForToken(sentence(message));
    else if (code !== "permission_denied") warn(sentence(message)); // That is for input which crossed a handover.
  },
  closed(code) {
    // Attempts go on after a stop, for a desktop that is started again with the same token. Their failure is no news.
    const otherwise = state.trouble === "stopped" ? "stopped" : "lost";
    const trouble = { [CLOSE_STOPPED]: "stopped", [CLOSE_UNAUTHORIZED]: "refused", [CLOSE_FULL]: "full" }[code] ?? otherwise;
    actionList.giveUpRunning();
    byId("ask").close();
    update({ connected: false, trouble, control: "nobody" });
  },
});

function update(changes) {
  if (Object.entries(changes).every(([name, value]) => state[name] === value)) return;
  const wasYours = state.control === "you";
  const { connected, trouble, reason, control, viewers, size } = Object.assign(state, changes);
  const isYours = control === "you";
  const calm = { nobody: ["Live", "good"], you: ["You have control", "call"], another: ["Another viewer has control", "note"] };
  const [label, tone, title = "", text = reason] = PROBLEMS[trouble] ?? calm[control];
  byId("state").textContent = label;
  byId("state").dataset.tone = tone;
  byId("notice").hidden = !trouble;
  byId("notice-title").textContent = title;
  byId("notice-text").textContent = text;
  byId("facts").textContent = connected ? [size, `${viewers} watching`].filter(Boolean).join(" · ") : "";
  byId("screen").classList.toggle("stale", Boolean(trouble));
  byId("screen").classList.toggle("yours", isYours);
  byId("control").textContent = isYours ? "Give back" : "Take over";
  byId("control").disabled = !connected || !size;
  byId("watching-keys").hidden = isYours || !size;
  byId("control-keys").hidden = !isYours;
  byId("keys").disabled = !isYours;
  if (isYours && !wasYours) {
    byId("ask").close();
    byId("refusal").hidden = true;
    actionList.choose(null);
    byId("keys").focus({ preventScroll: true });
  }
  // Not to the button, which the next space that they type would press.
  if (wasYours && !isYours) byId("keys").blur();
}

function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?$/, ".");
}

function warn(text) {
  Object.assign(byId("refusal"), { textContent: text, hidden: false });
  clearTimeout(warningTimer);
  warningTimer = setTimeout(() => (byId("refusal").hidden = true), WARNING_MS);
}

function askForToken(error = "") {
  controlToken = "";
  byId("ask-error").textContent = error;
  if (!byId("ask").open) byId("ask").showModal();
  byId("token").focus();
}

function takeOver() {
  if (state.needsToken && !controlToken) askForToken();
  else send("take_over", { token: controlToken });
}

const giveBack = () => send("give_back");

forwardInput({ frame: byId("screen"), field: byId("keys"), screen, send, giveBack, warn });
byId("control").addEventListener("click", () => (state.control === "you" ? giveBack() : takeOver()));
byId("cancel").addEventListener("click", () => byId("ask").close());
byId("ask-form").addEventListener("submit", (event) => {
  event.preventDefault();
  controlToken = byId("token").value.trim();
  byId("token").value = "";
  takeOver();
});
byId("screen").addEventListener("click", () => state.control === "you" || warn("This view is read-only. Press T to take over."));
// The browser keeps Ctrl+W for itself, even when it was meant for the desktop.
addEventListener("beforeunload", (event) => state.control === "you" && event.preventDefault());
addEventListener("hashchange", () => location.reload());
addEventListener("keydown", (event) => {
  if (state.control === "you" || event.target.matches("input, textarea") || byId("ask").open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key.toLowerCase() === "t" && !byId("control").disabled) takeOver();
  else if (event.key === "Escape") actionList.choose(null);
  else if (event.key === "ArrowUp" && event.target !== byId("details")) actionList.step(-1);
  else if (event.key === "ArrowDown" && event.target !== byId("details")) actionList.step(1);
  else return;
  event.preventDefault();
});
