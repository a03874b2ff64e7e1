import { preload } from "/voxveil/voxveil.js";

const find = (selector, within = document) => within.querySelector(selector);
const [login, enrollment] = document.querySelectorAll("voxveil-login");
let shown = {};
let sending = false;

async function post(path, fields = {}, signal) {
  const response = await fetch(`/api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fields),
    signal,
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(typeof reply.detail === "string" ? reply.detail : "Bad input.");
  return reply;
}

async function show() {
  const before = shown;
  shown = await (await fetch("/api/state")).json();
  const { server, user, confirmed, recovery, enrolled, devices = [], waived } = shown;
  for (const voice of [login, enrollment]) {
    voice.setAttribute("server", server);
    voice.setAttribute("user", user ?? "");
  }
  find("h1").textContent = !user
    ? "Voxveil example"
    : `${confirmed ? "Welcome" : "Hello"}, ${user}`;
  find("#password").hidden = !!user;
  find("#confirm").hidden = !user || confirmed;
  login.hidden = enrolled === false;
  find("details").open ||= !!user && !enrolled;
  find("#account").hidden = !confirmed;
  find("#leave").hidden = !user;
  find("#recovery").hidden = !recovery;
  find("#recovery code").textContent = recovery;
  find("#waive input").checked = !!waived;
  find("#devices").hidden = !enrolled;
  find("ul").replaceChildren(...devices.map(deviceRow));
  if (before.user !== user || before.confirmed !== confirmed) {
    offerEnrollment(!enrolled);
    find("h1").focus();
  }
}

function offerEnrollment(open) {
  enrollment.reset();
  enrollment.hidden = !open;
  find("#again").hidden = open;
}

function deviceRow({ id, label, enrolled, sealed_copy, reenroll }) {
  const row = find("template").content.cloneNode(true);
  find("b", row).textContent = label ?? "A device";
  find("small", row).textContent = [
    `Added ${new Date(enrolled).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}.`,
    sealed_copy ? "Works wherever you have its passkey." : "",
    reenroll ? "Please set it up again: there is a better voice model." : "",
  ].join(" ");
  find("input", row).value = id;
  return row;
}

async function send(path, fields) {
  if (sending) return;
  sending = true;
  find("#problem").textContent = find("output").value = "";
  try {
    await post(path, { ...fields, user: shown.user });
    if (path === "log-out") return location.reload();
    await show();
    if (path === "revoke") offerEnrollment(!shown.enrolled);
    if (path === "waive") find("output").value = "Saved.";
  } catch (error) {
    find("#problem").textContent = error.message;
    find("#problem").scrollIntoView({ block: "nearest" });
  } finally {
    sending = false;
  }
}

login.getTicket = async (signal) => (await post("ticket/verify", {}, signal)).ticket;
login.sendToken = (token, signal) => post("voice", { token }, signal);
enrollment.getTicket = async (signal) => (await post("ticket/enroll", {}, signal)).ticket;
addEventListener("voxveil-accepted", show);
addEventListener("voxveil-enrolled", show);
find("#again button").onclick = () => offerEnrollment(true);
// The second click of a double click may land on a button that the first has just revealed.
addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.matches("button") && event.preventDefault(),
);
addEventListener("submit", (event) => {
  event.preventDefault();
  send(event.submitter.value, Object.fromEntries(new FormData(event.target)));
});
await show();
// The models download while the visitor types. If that fails, the element tries again.
preload().catch(() => undefined);
