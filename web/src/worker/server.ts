/** The Voxveil server's HTTP API, as far as a ticket reaches. */

import { setupError, VoxveilError } from "../errors.js";
import { type Bytes, utf8 } from "../protocol/bytes.js";
import { notVoxveil, whyUnreachable } from "./diagnosis.js";

const TIMEOUT_MILLISECONDS = 20_000;
const SCHEME = "zk-cosine";
const SETUP_CODES = ["invalid_input", "model", "not_allowed", "prompt_required"];

export interface TicketDetails {
  application_id: string;
  user: string;
  purpose: string;
  /** The user's credentials that still work. */
  devices: string[];
  retry_after: number;
  models: { weights: string; front_end: string }[];
  prompt: "required" | "optional" | "waived";
  /** The credentials that have a sealed copy. */
  passkeys: { device: string; passkey_id: Bytes }[];
}

/** What is known of an enrolment before anybody speaks. */
export interface EnrollmentPlan {
  user: string;
  model: string;
  replaces: string[];
}

export interface Enrollment extends EnrollmentPlan {
  device: string;
  public_key: Uint8Array;
  secret: Uint8Array;
  /** One by each credential in `replaces`. */
  signatures: Uint8Array[];
  label: string;
  consent: { notice: string | undefined };
  sealed_copy: { passkey_id: Uint8Array; data: Uint8Array } | undefined;
}

export interface Decision {
  accepted: boolean;
  token: string | null;
  reenroll: boolean;
  retry_after: number;
}

/** The server's own no to this request. */
export class Refusal extends VoxveilError {
  /** Given if a login's counter was not above it. */
  lastCounter: number | undefined;
}

export class Server {
  readonly #url: string;
  readonly #ticket: string;
  readonly #signal: AbortSignal;
  #hasAnswered = false;

  constructor(url: string, ticket: string, signal: AbortSignal) {
    this.#url = url;
    this.#ticket = ticket;
    this.#signal = signal;
  }

  /** The host that TLS authenticated. */
  get name(): string {
    return new URL(this.#url).hostname.replace(/^\[|\]$/g, "");
  }

  /** All that tells this server from a copy of it on the same host. */
  get address(): string {
    return new URL(this.#url).href;
  }

  async context(): Promise<Uint8Array> {
    return new Uint8Array(await crypto.subtle.digest("SHA-256", utf8(this.#ticket)));
  }

  async describe(): Promise<TicketDetails> {
    const details = await this.#call("/v1/tickets/describe", {});
    if (!details.purpose) throw notVoxveil(this.#url, "no ticket's details");
    if (!details.passkeys) throw setupError("protocol", "The server is older than this client.");
    for (const passkey of details.passkeys) passkey.passkey_id = fromBase64url(passkey.passkey_id);
    this.#hasAnswered = true;
    return details;
  }

  /** Throws what the enrolment would, and stores nothing. */
  async check(plan: EnrollmentPlan): Promise<void> {
    await this.#call("/v1/tickets/describe", { enrolling: { ...plan, scheme: SCHEME } });
  }

  async enroll(enrollment: Enrollment): Promise<void> {
    await this.#call("/v1/enrolments", { ...enrollment, scheme: SCHEME });
  }

  async sealedCopy(device: string): Promise<Bytes> {
    return fromBase64url((await this.#call("/v1/sealed-copies/fetch", { device })).data);
  }

  async digits(device: string, signature: Uint8Array, misread: boolean): Promise<string> {
    return (await this.#call("/v1/logins/prompt", { device, signature, misread })).digits;
  }

  start(message: Bytes): Promise<Uint8Array> {
    return this.#post("/v1/logins/start", message);
  }

  async finish(message: Bytes): Promise<Decision> {
    return json(await this.#post("/v1/logins/finish", message));
  }

  async #call(path: string, request: object) {
    const text = JSON.stringify(request, (_, value) =>
      value instanceof Uint8Array ? toBase64url(value) : value,
    );
    return json(await this.#post(path, text));
  }

  async #post(path: string, body: string | Bytes): Promise<Uint8Array> {
    const type = typeof body === "string" ? "application/json" : "application/octet-stream";
    const timeout = AbortSignal.timeout(TIMEOUT_MILLISECONDS);
    let response: Response;
    let reply: Uint8Array;
    try {
      response = await fetch(this.#url + path, {
        method: "POST",
        headers: { Authorization: `Bearer ${this.#ticket}`, "Content-Type": type },
        body,
        credentials: "omit",
        redirect: "error",
        referrerPolicy: "no-referrer",
        signal: AbortSignal.any([this.#signal, timeout]),
      });
      reply = new Uint8Array(await response.arrayBuffer());
    } catch (error) {
      this.#signal.throwIfAborted();
      if (!this.#hasAnswered && !timeout.aborted)
        throw await whyUnreachable(this.#url, this.#signal);
      throw new VoxveilError("unavailable", `${this.#url}${path} failed with ${error}`);
    }
    if (response.ok) return reply;
    const { code, detail, retry_after: retryAfter, last_counter: lastCounter } = json(reply);
    // 501 is what a plain file server answers to a POST.
    if (response.status >= 500 && response.status !== 501) {
      const cause = `${this.#url}${path} answers ${response.status}. ${detail ?? ""}`;
      throw new VoxveilError("unavailable", cause.trim());
    }
    if (typeof code !== "string" || code === "no_such_route") {
      throw notVoxveil(this.#url, `status ${response.status} at ${path}`);
    }
    const reason = SETUP_CODES.includes(code) ? "setup" : undefined;
    throw Object.assign(new Refusal(code, String(detail), { reason, retryAfter }), { lastCounter });
  }
}

/** An empty object, if the reply is not JSON. */
function json(reply: Uint8Array) {
  try {
    return Object(JSON.parse(new TextDecoder().decode(reply)));
  } catch {
    return {};
  }
}

function toBase64url(data: Uint8Array): string {
  return btoa(String.fromCharCode(...data))
    .replaceAll("+", "-")
    .replaceAll("/", "_");
}

function fromBase64url(text: string): Bytes {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}
