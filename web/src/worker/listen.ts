/** From the microphone to an embedding. Samples queue at their port until the networks load. */

import { Endpointer, longestRecording } from "../audio/endpoint.js";
import type { Job, Microphone, Status } from "../messages.js";
import { Listener, MAX_SECONDS } from "../prompt/listener.js";
import { blocks } from "./blocks.js";
import { Draft } from "./draft.js";
import type { Loading } from "./loading.js";
import type { Page } from "./page.js";

// How much longer than its limit a recording runs while nothing can listen to it yet.
const SPARE_SECONDS = 2;

/** Listens until there is enough speech. `meanwhile` runs as the visitor begins to speak. */
export async function hearSpeech(job: Job, page: Page, loading: Loading, meanwhile?: () => void) {
  const { action, seconds, leastSeconds } = job;
  const microphone = await record(page, { step: "listening", secondsNeeded: seconds });
  meanwhile?.();
  const draft = new Draft(job);
  if (action === "verify") loading.model.then((model) => (draft.model = model), page.fail);
  const limit = longestRecording(seconds) + SPARE_SECONDS;
  const detector = await loading.waitFor(loading.detector, limit);
  const endpointer = new Endpointer(detector, seconds, leastSeconds);
  const { collector } = endpointer;
  for await (const block of blocks(microphone, page.signal)) {
    if (await endpointer.add(block)) break;
    if (page.step === "listening") {
      page.report({ step: "listening", secondsNeeded: seconds - collector.seconds });
    }
    await draft.refresh(collector);
  }
  page.report({ step: "computing" });
  const speech = collector.speech(leastSeconds);
  const model = await modelFor(page, loading);
  if (action === "enroll") await model.requireOneSpeaker(speech.samples);
  return draft.finish(model, speech);
}

/** Listens until the digits have been read, and embeds only them. */
export async function hearDigits(
  job: Job,
  page: Page,
  loading: Loading,
  digits: string,
  meanwhile: () => void,
) {
  const microphone = await record(page, { step: "listening" });
  meanwhile();
  const checker = await loading.waitFor(loading.checker!, MAX_SECONDS + SPARE_SECONDS);
  const listener = new Listener(checker, await loading.detector, digits, job.leastSeconds);
  for await (const block of blocks(microphone, page.signal)) {
    if (await listener.add(block)) break;
  }
  page.report({ step: "computing" });
  const { samples } = await listener.finish();
  return (await modelFor(page, loading)).embed(samples);
}

async function record(page: Page, listening: Status): Promise<Microphone> {
  page.report({ step: "microphone" });
  const microphone = await page.ask("microphone");
  page.report(listening);
  return microphone;
}

async function modelFor(page: Page, loading: Loading) {
  const model = await loading.waitFor(loading.model);
  if (page.step !== "computing") page.report({ step: "computing" });
  return model;
}
