/** The options of `enroll` and `verify`, and their checks. */

import { setupError, VoxveilError } from "../errors.js";
import type { Action, Job, Prompt, Status } from "../messages.js";
import { browserLabel } from "./label.js";

export interface Options {
  /** The Voxveil server's URL. */
  server: string;
  /** From your back end, for this user and this action. */
  ticket: string;
  /** Whom the page shows. A ticket for anyone else is refused. */
  user?: string | number | undefined;
  /** The folder on this origin with the worker and the model. By default, this script's. */
  assets?: string | URL | undefined;
  /** How many seconds of speech to record, where no digits are read. */
  seconds?: number | undefined;
  /** Show the digits, and resolve when the visitor is ready to read them. */
  onPrompt?: ((prompt: Prompt) => Promise<void> | void) | undefined;
  /** If false, `onPrompt` is called only where the server requires digits. */
  prompt?: boolean | undefined;
  /** Seal the new credential under a new passkey, so that other browsers need not enrol. */
  passkey?: boolean | undefined;
  /** The new device's name. By default, one such as "Firefox on Windows". */
  label?: string | undefined;
  /** The version of the consent notice that the visitor agreed to. */
  notice?: string | undefined;
  signal?: AbortSignal | undefined;
  onStatus?: ((status: Status) => void) | undefined;
  /** The microphone's level in dB below full scale, some 40 times a second. */
  onLevel?: ((decibels: number) => void) | undefined;
}

const SECONDS = { enroll: { least: 8, usual: 10 }, verify: { least: 1.5, usual: 4 } };
const MAX_SECONDS = 20;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const TICKET = /^vvt_[0-9a-f]{16}_[0-9a-f]{48}$/;
const LABEL = /^[^\0-\x1f\x7f]{1,128}$/u;

export const invalid = (detail: string) => setupError("invalid_input", detail);

export function jobFor(action: Action, options: Options): Job {
  const needs = [navigator.mediaDevices, navigator.locks, window.AudioWorkletNode, AbortSignal.any];
  if (!isSecureContext || !needs.every(Boolean)) {
    throw new VoxveilError("unsupported", isSecureContext ? "" : "The page is not on HTTPS.");
  }
  const { least, usual } = SECONDS[action];
  const { seconds = usual, label = browserLabel(), notice, user } = options;
  if (!(least <= seconds && seconds <= MAX_SECONDS)) {
    throw invalid(`To ${action}, \`seconds\` must be ${least} to ${MAX_SECONDS}.`);
  }
  if (![label, notice].every((text) => text === undefined || LABEL.test(text))) {
    throw invalid("A `label` or `notice` is one line of 1 to 128 characters.");
  }
  return {
    action,
    server: serverUrl(options.server),
    ticket: checkedTicket(options.ticket),
    user: user?.toString(),
    seconds,
    leastSeconds: least,
    prompt: !options.onPrompt ? "never" : options.prompt === false ? "required" : "preferred",
    passkey: !!options.passkey,
    label,
    notice,
  };
}

function serverUrl(server: string): string {
  if (!server) throw invalid("`server` is missing. Give the Voxveil server's URL.");
  const url = URL.canParse(server, document.baseURI) && new URL(server, document.baseURI);
  if (!url || !(url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url)))) {
    throw invalid(`\`server\` must be a URL that starts with https://, and is "${server}".`);
  }
  return url.href.replace(/\/$/, "");
}

const isLoopback = ({ hostname }: URL) => LOOPBACK.test(hostname);

/** The message quotes no secret, since it may reach a log. */
function checkedTicket(given: unknown): string {
  if (!given) throw invalid("There is no ticket. Set `ticket`, or the property `getTicket`.");
  if (typeof given !== "string") throw invalid(`A ticket is a string, not this ${typeof given}.`);
  const text = given.trim();
  if (TICKET.test(text)) return text;
  if (text.includes("vvk_")) throw invalid("That is an API key, not a ticket. Revoke it now.");
  const start = text.replace(/[0-9a-f_]{16,}/g, "…").slice(0, 80);
  throw invalid(`A ticket is vvt_ and 65 more characters, but this begins: ${start}`);
}
