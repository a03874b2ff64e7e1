export { VoxveilError } from "./errors.js";
export type { Prompt, Status } from "./messages.js";
export { enroll, preload, verify } from "./page/client.js";
export { VoxveilLogin } from "./page/element.js";
export type { Options } from "./page/options.js";
export { passkeysAvailable } from "./page/passkeys.js";
export { WORDS, type Words } from "./page/words.js";
