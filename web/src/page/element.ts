/** `<voxveil-login>`: consent, progress and plain explanations around `enroll` and `verify`. */

import { asProblem, messageKey, type Problem } from "../errors.js";
import type { Action, Result } from "../messages.js";
import { Card, type Scene, type Step } from "./card.js";
import { run } from "./client.js";
import { invalid, type Options } from "./options.js";
import { passkeysAvailable } from "./passkeys.js";
import { deliver, type GetTicket, type SendToken, ticketFrom } from "./site.js";
import { NOTICE, type Word, WORDS, type Words } from "./words.js";

const CHOICES = { mode: ["verify", "enroll"], prompt: ["on", "off"], passkey: ["on", "off"] };
// No event says that an element has been hidden, so it looks.
const WATCH_MILLISECONDS = 100;

// So that a framework can import this module while it renders on a server.
const Base = globalThis.HTMLElement ?? (Object as unknown as typeof HTMLElement);

export class VoxveilLogin extends Base {
  static observedAttributes = ["mode", "user", "passkey", "lang"];

  /** Called for each attempt, in place of the `ticket` attribute. */
  declare getTicket: GetTicket | undefined;
  /** Takes an accepted login's token to your back end. Success waits for its answer. */
  declare sendToken: SendToken | undefined;

  readonly #card = new Card(this);
  #scene: Scene = { button: "start" };
  #words: Partial<Words> | undefined;
  #browser = { passkeys: false, storageLasts: true };
  #attempt: AbortController | undefined;
  #onRecord: (() => void) | undefined;
  /** An accepted login that the site has not been heard to receive. */
  #undelivered: Result | undefined;
  #countdown: number | undefined;

  constructor() {
    super();
    // React sets only properties that exist, and a page may have set them before this class ran.
    const { getTicket, sendToken, words } = this;
    delete (this as { words?: unknown }).words;
    Object.assign(this, { getTicket, sendToken, words });
    this.#card.part("button").onclick = ({ detail: clicks }) => {
      if (clicks < 2) this.#press(); // or a double click would start and cancel
    };
    this.#card.part("passkey").onchange = () => this.#draw();
  }

  /** Replacements for any of `WORDS`. */
  get words(): Partial<Words> | undefined {
    return this.#words;
  }

  set words(words: Partial<Words> | undefined) {
    const unknown = Object.keys(words ?? {}).filter((key) => !(key in WORDS));
    if (unknown.length) console.error(`Voxveil: \`words\` has unknown keys: ${unknown}.`);
    this.#words = words;
    this.#draw();
  }

  /** Stops any attempt, and shows the first screen again. */
  reset(): void {
    this.#end();
    this.#undelivered = undefined;
    this.#card.part("agreed").checked = this.#card.part("passkey").checked = false;
    this.#draw({ button: "start" });
  }

  attributeChangedCallback(name: string, before: string | null, after: string | null): void {
    if (before !== after && (name === "mode" || name === "user")) this.reset();
    else this.#draw();
  }

  async connectedCallback(): Promise<void> {
    this.#draw();
    const asked = [passkeysAvailable(), navigator.storage?.persisted()];
    const [passkeys, lasts] = await Promise.all(asked.map((answer) => answer?.catch(() => false)));
    this.#browser = { passkeys: !!passkeys, storageLasts: !!lasts };
    this.#draw();
  }

  get #mode(): Action {
    return this.getAttribute("mode") === "enroll" ? "enroll" : "verify";
  }

  #press(): void {
    const agreed = this.#card.part("agreed");
    if (this.#scene.step?.step === "prompt") {
      this.#show({ step: "microphone" });
      this.#onRecord?.();
    } else if (this.#attempt) {
      this.#cancel();
    } else if (this.#scene.button === "done") {
      return;
    } else if (this.#mode === "enroll" && !agreed.checked) {
      this.#draw({ ...this.#scene, alerts: ["consent_first"] });
      agreed.focus();
    } else {
      void this.#run();
    }
  }

  async #run(): Promise<void> {
    const { signal } = (this.#attempt = new AbortController());
    const [mode, undelivered] = [this.#mode, this.#undelivered];
    this.#undelivered = undefined;
    this.#watch(signal);
    this.#show({ step: "preparing" });
    let result: Result | undefined;
    try {
      result = undelivered ?? (await run(mode, await this.#options(signal)));
      signal.throwIfAborted();
      if (mode === "verify" && this.sendToken) {
        this.#show({ step: "sending" });
        await deliver(this.sendToken, result.value, signal);
      }
    } catch (error) {
      if (signal.aborted) return;
      if (asProblem(error).code === "site_unreachable") this.#undelivered = result;
      return this.#fail(error);
    }
    this.#end();
    if (mode === "enroll") this.#enrolled(result);
    else this.#accepted(result);
  }

  async #options(signal: AbortSignal): Promise<Options> {
    const attribute = (name: string) => this.getAttribute(name) ?? undefined;
    for (const [name, choices] of Object.entries(CHOICES)) {
      if (!choices.includes(attribute(name) ?? choices[0]!)) {
        throw invalid(`\`${name}\` is "${attribute(name)}", not "${choices.join('" or "')}".`);
      }
    }
    const ownText = this.#card.part<HTMLSlotElement>("words").assignedNodes().length > 0;
    const ownNotice = this.#words?.consent ?? this.#words?.enroll_about;
    return {
      server: attribute("server") ?? "",
      ticket: this.getTicket ? await ticketFrom(this.getTicket, signal) : attribute("ticket")!,
      user: attribute("user"),
      assets: attribute("assets"),
      seconds: attribute("seconds") ? Number(attribute("seconds")) : undefined,
      // A page with a text of its own may have visitors who read no English.
      prompt: attribute("prompt") ? attribute("prompt") === "on" : !ownText,
      passkey: this.#card.part("passkey").checked,
      label: attribute("label"),
      notice: attribute("notice") ?? (ownNotice ? undefined : NOTICE),
      signal,
      onStatus: (status) => status.step === "done" || this.#show(status),
      onLevel: (decibels) => (this.#card.part<HTMLMeterElement>("level").value = decibels),
      onPrompt: ({ digits, problem }) => {
        const alerts = problem ? explain(problem) : [];
        this.#draw({ step: { step: "prompt" }, button: "record", digits, alerts });
        return new Promise((resolve) => (this.#onRecord = resolve));
      },
    };
  }

  /** Until the attempt ends: Escape cancels it, and nothing is recorded out of sight. */
  #watch(signal: AbortSignal): void {
    const look = () => {
      const step = this.#scene.step?.step;
      const recording = step === "microphone" || step === "listening";
      const visible = this.#card.part("card").checkVisibility?.({ visibilityProperty: true });
      // A site may well hide the element as it takes the token.
      if (step === "sending" || step === "saving") return;
      if (visible === false || (recording && document.hidden)) this.#cancel();
    };
    const timer = setInterval(look, WATCH_MILLISECONDS);
    signal.addEventListener("abort", () => clearInterval(timer));
    document.addEventListener("visibilitychange", look, { signal });
    const onKey = ({ key }: KeyboardEvent) => key === "Escape" && this.#cancel();
    addEventListener("keydown", onKey, { signal, capture: true });
  }

  #end(): void {
    this.#attempt?.abort();
    this.#attempt = undefined;
  }

  #cancel(): void {
    const late = ["saving", "sending"].includes(this.#scene.step?.step ?? "");
    this.#end();
    this.#draw({ button: "start", status: late ? "cancelled_late" : "cancelled" });
  }

  #fail(error: unknown): void {
    this.#end();
    const problem = asProblem(error);
    const cause = (error as Error | undefined)?.cause;
    if (problem.detail) console.error(`Voxveil: ${problem.detail}`, ...(cause ? [cause] : []));
    const lockedUntil = problem.retryAfter && Date.now() + 1000 * problem.retryAfter;
    this.#draw({ button: "again", alerts: explain(problem), lockedUntil });
    this.#emit("voxveil-failed", { ...problem, cause });
  }

  #enrolled({ value, sealed }: Result): void {
    const unsealed = this.#card.part("passkey").checked ? "enrolled_unsealed" : "enrolled";
    this.#draw({ button: "done", status: sealed ? "enrolled_sealed" : unsealed, finished: true });
    this.#emit("voxveil-enrolled", { device: value, sealed });
  }

  #accepted({ value, reenroll }: Result): void {
    // Without `sendToken` the site's answer is unknown, so the visitor may need another go.
    const button = this.sendToken ? "done" : "restart";
    this.#draw({ button, status: "accepted", finished: true });
    this.#emit("voxveil-accepted", { token: value, reenroll });
  }

  #show(step: Step): void {
    const reading = step.step === "microphone" || step.step === "listening";
    this.#draw({ step, button: "cancel", digits: reading ? this.#scene.digits : undefined });
  }

  #draw(scene = this.#scene): void {
    clearTimeout(this.#countdown);
    const wait = scene.lockedUntil && scene.lockedUntil - Date.now();
    this.#scene = scene.lockedUntil && wait! <= 0 ? { button: scene.button } : scene;
    if (wait && wait > 0 && this.isConnected) {
      this.#countdown = setTimeout(() => this.#draw(), wait % 1000);
    }
    this.#card.draw(this.#scene, {
      mode: this.#mode,
      words: { ...WORDS, ...this.#words },
      language: (this.#words && this.closest("[lang]")?.getAttribute("lang")) || "en",
      offersPasskey: this.#browser.passkeys && this.getAttribute("passkey") !== "off",
      storageLasts: this.#browser.storageLasts,
    });
  }

  #emit(name: keyof HTMLElementEventMap, detail: object): void {
    this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true }));
  }
}

function explain(problem: Problem): Word[] {
  if (problem.code === "rejected" && problem.retryAfter) return ["rejected", "locked"];
  return [
    messageKey(problem),
    ...(problem.code === "unusable_audio" ? ["not_counted" as const] : []),
  ];
}

if (globalThis.customElements && !customElements.get("voxveil-login")) {
  customElements.define("voxveil-login", VoxveilLogin);
}

declare global {
  interface HTMLElementTagNameMap {
    "voxveil-login": VoxveilLogin;
  }
  interface HTMLElementEventMap {
    "voxveil-enrolled": CustomEvent<{ device: string; sealed: boolean }>;
    "voxveil-accepted": CustomEvent<{ token: string; reenroll: boolean }>;
    "voxveil-failed": CustomEvent<Problem & { cause?: unknown }>;
  }
}
