import { MESSAGES } from "../errors.js";

/** The version of `enroll_about` and `consent`, which the server records. Raise it with them. */
export const NOTICE = "voxveil-1";

/** Everything that the element says. Its `words` property replaces any of it. */
export const WORDS = Object.freeze({
  enroll_title: "Set up voice login",
  enroll_about:
    "You will speak for about ten seconds. This browser turns the sound into an encrypted " +
    "voiceprint and keeps it here. Your voice never leaves this device.",
  consent: "I agree to a voiceprint being made and used to log me in.",
  consent_first: "Tick the box first, to agree.",
  passkey_offer:
    "Use it on my other devices too. The server keeps a copy, locked with a new passkey.",
  may_not_last:
    "This browser may erase it: a private window always does, and Safari after a week " +
    "without a visit. Keep another way to log in.",
  enroll_text:
    "Four, zero, seven, two, nine, five, one, eight, three, six. The ferry leaves long before " +
    "the bakery opens. We usually bring oranges, a flask of coffee and a thick jumper each. By " +
    "noon the fog has lifted, and you can just make out the lighthouse on the far shore.",
  enrolled: "Voice login is set up in this browser.",
  enrolled_sealed: "Voice login is set up, here and wherever you have the passkey.",
  enrolled_unsealed: "Voice login is set up in this browser only, since no passkey could be used.",

  verify_title: "Confirm with your voice",
  verify_about:
    "You will speak for a few seconds. Your voice is checked without ever leaving this device.",
  verify_text:
    "Good day, it is me again. I would like to get into my account now, and then " +
    "I shall go and put the kettle on.",
  accepted: "Your voice was accepted.",

  step_preparing: "Getting ready…",
  step_passkey: "Waiting for your passkey…",
  step_prompt: "Press Record, then read these digits aloud in English, one at a time.",
  step_microphone: "Waiting for the microphone…",
  step_listening: "Listening. Read the text below aloud, or say anything you like.",
  step_reading: "Listening. Read now.",
  step_downloading: "Downloading the voice model. This happens only once.",
  step_computing: "Thank you. One moment…",
  step_saving: "Saving…",
  step_sending: "Logging you in…",
  cancelled: "Cancelled. The microphone is off.",
  cancelled_late: "Stopped, but this step may already have gone through. Reload the page to see.",

  start: "Start",
  record: "Record",
  cancel: "Cancel",
  again: "Try again",
  restart: "Start again",
  done: "Done",
  download: "Download of the voice model",
  level: "Microphone level",
  needed: "Seconds of speech needed: {seconds}",
  wait: "Try again {when}.",
  not_counted: "This did not count as an attempt.",

  ...MESSAGES,
});

export type Word = keyof typeof WORDS;
export type Words = Record<Word, string>;

/** Such as "in 3 minutes". */
export function after(seconds: number, language: string): string {
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ] as const;
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["second", 1];
  let format: Intl.RelativeTimeFormat;
  try {
    format = new Intl.RelativeTimeFormat(language);
  } catch {
    format = new Intl.RelativeTimeFormat("en"); // `lang` may hold anything
  }
  return format.format(Math.ceil(seconds / length), unit);
}
