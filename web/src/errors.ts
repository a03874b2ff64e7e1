const SETUP = "Voice login is not working on this site. Please log in another way.";

/** What a visitor is told, by an error's reason or else its code. */
export const MESSAGES = {
  rejected: "The voice did not match.",
  silence: "The microphone heard nothing. Check that it is not muted.",
  no_speech: "There was sound, but no speech. Come closer, or find a quieter place.",
  too_short: "Too little speech was heard. Keep speaking until the recording ends.",
  different_speakers: "More than one voice was heard. Try again where nobody else is speaking.",
  misread: "Those were not the digits shown. Read them again, in English and one at a time.",
  two_voices: "Another voice was heard during the digits. Read them again where it is quiet.",
  too_fast: "That was too quick to recognise a voice. Read the digits again, more slowly.",
  prompt_expired: "Those digits are no longer valid. Read the new ones.",
  too_many_misreadings: "The digits were misread too often.",
  locked: "Too many failed attempts.",
  rate_limited: "The server is busy.",
  not_enrolled:
    "Voice login is not set up in this browser, or its data was cleared or revoked. " +
    "Log in another way, then set it up again.",
  passkey: "This browser needs your passkey first. Try again, or log in another way.",
  conflict: "Voice login cannot be added to this account. Remove one of its devices first.",
  wrong_user: "This page is out of date, since another account has logged in. Reload it.",
  unauthorized: "This step has expired. Try again, or reload the page.",
  microphone_refused:
    "This site may not use the microphone. Allow it in the browser's site settings, then try again.",
  microphone_missing: "No microphone was found. Connect one, then try again.",
  microphone:
    "The microphone is not working. Check its connection, and close other apps that use it.",
  unavailable: "The voice server cannot be reached. Check your connection, then try again.",
  no_ticket: "This site did not start the voice step. Try again, or reload the page.",
  site_unreachable: "This site did not answer. Check your connection, then try again.",
  site_refused: "This site did not accept the login. Try again, or reload the page.",
  model_unavailable: "The voice model did not download. Check your connection, then try again.",
  model: "The download of the voice model is damaged. Try again.",
  unsupported: "Voice login needs HTTPS and a recent browser.",
  storage: "This browser does not let the site keep a voice login.",
  busy: "Another voice login is under way on this page.",
  setup: SETUP,
  error: "Something went wrong. Try again.",
};

/** What a `VoxveilError` holds, in a form that can pass between threads. */
export interface Problem {
  code: string;
  /** A short sentence for the visitor. */
  message: string;
  /** The exact cause, for the site's developer. */
  detail: string;
  /** A short stable word that narrows the code. It is `setup` for a mistake in the site. */
  reason?: string | undefined;
  /** The wait in seconds before another attempt. */
  retryAfter?: number | undefined;
}

type More = Pick<Problem, "reason" | "retryAfter"> & ErrorOptions;

/** Every error raised on purpose. `code` is stable, and the message can be shown to a visitor. */
export class VoxveilError extends Error implements Problem {
  override name = "VoxveilError";
  readonly code: string;
  readonly detail: string;
  readonly reason: string | undefined;
  readonly retryAfter: number | undefined;

  constructor(code: string, detail = "", more: More = {}) {
    super(MESSAGES[messageKey({ ...more, code })], more);
    this.code = code;
    this.detail = detail;
    this.reason = more.reason;
    this.retryAfter = more.retryAfter;
  }
}

export function messageKey({ code, reason }: Pick<Problem, "code" | "reason">) {
  const known = [reason, code].find((key) => key && Object.hasOwn(MESSAGES, key));
  return (known ?? "error") as keyof typeof MESSAGES;
}

/** A mistake that only the site's developer can put right. */
export const setupError = (code: string, detail: string) =>
  new VoxveilError(code, detail, { reason: "setup" });

export const unusableAudio = (reason: string) => new VoxveilError("unusable_audio", "", { reason });

export function asProblem(error: unknown): Problem {
  const { code, message, detail, reason, retryAfter } =
    error instanceof VoxveilError ? error : new VoxveilError("error", String(error));
  return { code, message, detail, reason, retryAfter };
}
