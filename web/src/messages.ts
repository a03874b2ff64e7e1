/** What the page and the worker say to each other. No message holds audio or an embedding. */

import type { Problem } from "./errors.js";
import type { Bytes } from "./protocol/bytes.js";

export type Action = "enroll" | "verify";

export type Status =
  | { step: "preparing" }
  | { step: "passkey" }
  | { step: "microphone" }
  /** With digits to read, the recording ends after the last, and no seconds are counted. */
  | { step: "listening"; secondsNeeded?: number }
  | { step: "downloading"; fraction: number }
  | { step: "computing" }
  | { step: "saving" }
  | ({ step: "done" } & Outcome);

export interface Outcome {
  /** The new credential has a copy on the server, sealed under a passkey. */
  sealed?: boolean;
  /** The login's credential is of an outdated model, and should be enrolled again. */
  reenroll?: boolean;
}

export interface Result extends Outcome {
  /** An enrolment's device id, or a login's token. */
  value: string;
}

export interface Prompt {
  digits: string;
  /** Why they must be read again. */
  problem?: Problem | undefined;
}

export interface Job {
  action: Action;
  server: string;
  ticket: string;
  user: string | undefined;
  seconds: number;
  /** What will do if the visitor stops early. */
  leastSeconds: number;
  /** When the page can show digits: unless they are waived, only if required, or never. */
  prompt: "preferred" | "required" | "never";
  passkey: boolean;
  label: string;
  notice: string | undefined;
}

export interface Microphone {
  port: MessagePort;
  rate: number;
}

export interface Passkey {
  id: Bytes;
  /** Its PRF's output. */
  secret: Bytes;
}

/** What only a page can do for the worker. */
export interface Questions {
  microphone(): Promise<Microphone>;
  /** Resolves when the visitor is ready to read. */
  prompt(prompt: Prompt): Promise<void>;
  newPasskey(user: string): Promise<Passkey | undefined>;
  passkey(ids: Bytes[]): Promise<Passkey>;
}

/** It comes with a port of its own, which carries the messages below. */
export type Task = Job | { action: "preload" };

export type ToWorker = { type: "answer"; answer: unknown } | { type: "cancel" };

export type FromWorker =
  | { type: "status"; status: Status }
  | { type: "question"; name: keyof Questions; about: unknown }
  | { type: "done"; result: Result }
  | { type: "failed"; problem: Problem };
