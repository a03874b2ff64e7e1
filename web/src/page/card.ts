/** What the element shows, drawn whole from a `Scene`. */

import type { Action, Status } from "../messages.js";
import { STYLES } from "./styles.js";
import { after, type Word, type Words } from "./words.js";

// The gauges and the countdown are not live, since a screen reader's voice would be recorded too.
const MARKUP = `
<section id="card" part="card" aria-labelledby="title">
  <h2 id="title" part="title"></h2>
  <p id="about"></p>
  <label id="consent"><input id="agreed" type="checkbox"><span id="terms"></span></label>
  <label id="offer"><input id="passkey" type="checkbox"><span id="offered"></span></label>
  <p id="status" role="status"></p>
  <p id="warning"></p>
  <p id="digits" part="digits" aria-live="polite" lang="en" dir="ltr" translate="no"></p>
  <progress id="download"></progress>
  <div id="gauges" class="gauge">
    <span id="level-label"></span>
    <meter id="level" min="-70" max="0" value="-70" aria-labelledby="level-label"></meter>
    <span id="needed"></span>
    <progress id="heard" aria-labelledby="needed"></progress>
  </div>
  <blockquote id="prompt"><slot id="words" name="prompt"></slot></blockquote>
  <p id="alert" role="alert"></p>
  <p id="wait" role="timer"></p>
  <button id="button" part="button" type="button" aria-describedby="about digits wait"></button>
</section>`;

export type Step = Exclude<Status, { step: "done" }> | { step: "prompt" } | { step: "sending" };

export interface Scene {
  button: Word;
  /** Set while an attempt is under way. */
  step?: Step;
  digits?: string | undefined;
  status?: Word;
  alerts?: Word[];
  /** When the server will take another attempt, by `Date.now()`. */
  lockedUntil?: number | undefined;
  finished?: boolean;
}

export interface Setting {
  mode: Action;
  words: Words;
  language: string;
  offersPasskey: boolean;
  storageLasts: boolean;
}

export class Card {
  readonly #root: ShadowRoot;
  #digits = "";

  constructor(host: HTMLElement) {
    const styles = new CSSStyleSheet();
    styles.replaceSync(STYLES);
    this.#root = host.attachShadow({ mode: "open" });
    this.#root.adoptedStyleSheets = [styles];
    this.#root.innerHTML = MARKUP;
  }

  part<Kind extends HTMLElement = HTMLInputElement>(id: string): Kind {
    return this.#root.getElementById(id) as Kind;
  }

  /** The one button stays in place and enabled, so that the keyboard's focus is never lost. */
  draw(scene: Scene, { mode, words, language, offersPasskey, storageLasts }: Setting): void {
    const { step, digits = "", lockedUntil, finished } = scene;
    const idle = !step && !finished;
    const listening = step?.step === "listening" ? step : undefined;
    const needed = listening?.secondsNeeded;
    const doing = listening && digits ? "reading" : step?.step;
    const status = doing ? (`step_${doing}` as const) : scene.status;
    const sealed = finished ? status === "enrolled_sealed" : this.part("passkey").checked;
    const wait = lockedUntil && after((lockedUntil - Date.now()) / 1000, language);

    const texts = {
      title: words[`${mode}_title`],
      about: idle ? words[`${mode}_about`] : "",
      terms: words.consent,
      offered: words.passkey_offer,
      status: status ? words[status] : "",
      warning: mode === "enroll" && !step && !sealed && !storageLasts ? words.may_not_last : "",
      "level-label": words.level,
      needed: needed ? words.needed.replace("{seconds}", String(Math.ceil(needed))) : "",
      words: words[`${mode}_text`],
      alert: (scene.alerts ?? []).map((word) => words[word]).join(" "),
      wait: wait ? words.wait.replace("{when}", wait) : "",
      button: words[scene.button],
    };
    for (const [id, text] of Object.entries(texts)) {
      // Writing the same words again would have a screen reader repeat them.
      if (this.part(id).textContent !== text) this.part(id).textContent = text;
    }
    const shown = {
      consent: mode === "enroll" && idle,
      offer: mode === "enroll" && idle && offersPasskey,
      download: step?.step === "downloading",
      gauges: listening,
      heard: needed,
      prompt: listening && !digits,
    };
    for (const [id, visible] of Object.entries(shown)) this.part(id).hidden = !visible;

    this.#drawDigits(digits);
    const [download, heard] = ["download", "heard"].map((id) => this.part<HTMLProgressElement>(id));
    download!.ariaLabel = words.download;
    if (step?.step === "downloading") download!.value = step.fraction;
    heard!.max = needed ? Math.max(heard!.max, needed) : 1;
    heard!.value = heard!.max - (needed ?? 1);
    this.part("card").lang = language;
    this.part("button").classList.toggle("busy", scene.button === "cancel");
    this.part("button").ariaDisabled = String(scene.button === "done");
  }

  /** In threes for the eye, and with spaces so that a screen reader says them one at a time. */
  #drawDigits(digits: string): void {
    if (digits === this.#digits) return;
    this.#digits = digits;
    const groups = (digits.match(/.{1,3}/g) ?? []).map((group) =>
      Object.assign(document.createElement("span"), { textContent: `${[...group].join(" ")} ` }),
    );
    this.part("digits").replaceChildren(...groups);
  }
}
