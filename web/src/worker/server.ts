/** The Voxveil server's HTTP API, as far as a ticket reaches. */

import { VoxveilError } from "../errors.js";
import { type Bytes, utf8 } from "../protocol/bytes.js";

const TIMEOUT_MILLISECONDS = 20_000;
const SCHEME = "zk-cosine";

export interface TicketDetails {
  application_id: string;
  user: string;
  purpose: string;
  /** The user's credentials that still work. */
  devices: string[];
  retry_after: number;
  models: { weights: string; front_end: string }[];
}

/** What is known of an enrolment before anybody speaks. */
export interface EnrollmentPlan {
  user: string;
  model: string;
  replaces: string[];
}

export interface Enrolment extends EnrollmentPlan {
  device: string;
  publicKey: Uint8Array;
  seed: Uint8Array;
  /** One by each credential in `replaces`. */
  signatures: Uint8Array[];
}

/** The server's own no to this request. */
export class Refusal extends VoxveilError {
  /** Given if a login's counter was not above it. */
  lastCounter: number | undefined;
}

export class Server {
  readonly #url: string;
  readonly #ticket: string;

  constructor(url: string, ticket: string) {
    this.#url = url;
    this.#ticket = ticket;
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

  async describe(signal: AbortSignal): Promise<TicketDetails> {
    return json(await this.#post("/v1/tickets/describe", "{}", signal));
  }

  /** Throws what the enrolment would, and stores nothing. */
  async check(plan: EnrollmentPlan, signal: AbortSignal): Promise<void> {
    const request = { enrolling: { ...plan, scheme: SCHEME } };
    await this.#post("/v1/tickets/describe", JSON.stringify(request), signal);
  }

  async enroll({ publicKey, seed, signatures, ...rest }: Enrolment): Promise<void> {
    const binary = {
      public_key: base64url(publicKey),
      secret: base64url(seed),
      signatures: signatures.map(base64url),
    };
    const request = { ...rest, ...binary, scheme: SCHEME, label: "Browser" };
    await this.#post("/v1/enrolments", JSON.stringify(request));
  }

  start(message: Bytes): Promise<Uint8Array> {
    return this.#post("/v1/logins/start", message);
  }

  async finish(message: Bytes): Promise<{ accepted: boolean; token: string | null }> {
    return json(await this.#post("/v1/logins/finish", message));
  }

  async #post(path: string, body: string | Bytes, signal?: AbortSignal): Promise<Uint8Array> {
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
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      });
      reply = new Uint8Array(await response.arrayBuffer());
    } catch {
      // A browser does not tell a script whether the network or CORS was the cause.
      throw unreachable();
    }
    if (response.ok) return reply;
    const { code, detail, retry_after, last_counter } = json(reply);
    if (typeof code !== "string") throw unreachable();
    const Failure = response.status < 500 ? Refusal : VoxveilError;
    const failure = new Failure(code, String(detail), { retryAfter: retry_after });
    throw Object.assign(failure, { lastCounter: last_counter });
  }
}

function unreachable(): VoxveilError {
  return new VoxveilError(
    "unavailable",
    "The voice server cannot be reached, or does not accept this site. Check your connection.",
  );
}

function json(reply: Uint8Array) {
  try {
    return Object(JSON.parse(new TextDecoder().decode(reply)));
  } catch {
    throw unreachable();
  }
}

function base64url(data: Uint8Array): string {
  return btoa(String.fromCharCode(...data))
    .replaceAll("+", "-")
    .replaceAll("/", "_");
}
