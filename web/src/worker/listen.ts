/** From the microphone's samples to an embedding, with most of the work done during the speech. */

import { joined } from "../audio/arrays.js";
import { Resampler, SAMPLE_RATE } from "../audio/resampler.js";
import { SpeechCollector } from "../audio/speech.js";
import { VoxveilError } from "../errors.js";
import type { Job } from "../messages.js";
import { Draft } from "./draft.js";
import type { Model } from "./model.js";

const STEP_SECONDS = 0.1;
const PAUSE_SECONDS = 1.2;
const PATIENCE_SECONDS = 6;
const STALL_MILLISECONDS = 10_000;

export interface Microphone {
  port: MessagePort;
  rate: number;
}

/** Listens until there is enough speech, or until the speaker has stopped. */
export async function listen(
  microphone: Microphone,
  model: Model,
  job: Job,
  signal: AbortSignal,
  onNeeded: (seconds: number) => void,
): Promise<Float32Array> {
  const { action, seconds, leastSeconds } = job;
  const [collector, draft] = [new SpeechCollector(model.detect), new Draft(model, job)];
  let [elapsed, most, lastWord] = [0, 0, 0];

  for await (const block of steps(microphone, signal)) {
    elapsed += block.length / SAMPLE_RATE;
    await collector.add(block);
    const spoken = collector.seconds;
    const patience = spoken >= leastSeconds ? PAUSE_SECONDS : PATIENCE_SECONDS;
    const paused = spoken <= most && elapsed - lastWord >= patience;
    if (spoken >= seconds || paused || elapsed >= 2 * seconds + 10) break;
    if (spoken > most) [most, lastWord] = [spoken, elapsed];
    onNeeded(seconds - spoken);
    if (action === "verify") await draft.refresh(collector);
  }
  onNeeded(0);
  return draft.finish(collector.speech(leastSeconds));
}

/** 16 kHz samples. Each step takes all that has arrived, so a slow device never falls behind. */
async function* steps({ port, rate }: Microphone, signal: AbortSignal) {
  const resampler = new Resampler(rate);
  const arrived: Float32Array[] = [];
  let wake = () => {};
  port.onmessage = ({ data }: MessageEvent<Float32Array>) => {
    arrived.push(data);
    if (arrived.length * data.length >= STEP_SECONDS * rate) wake();
  };
  signal.addEventListener("abort", () => wake());
  try {
    while (true) {
      signal.throwIfAborted();
      await new Promise<void>((resolve) => {
        const watchdog = setTimeout(resolve, STALL_MILLISECONDS);
        wake = () => {
          wake = () => {};
          clearTimeout(watchdog);
          setTimeout(resolve); // lets the rest of the port's queue arrive first
        };
      });
      signal.throwIfAborted();
      if (!arrived.length) throw new VoxveilError("microphone", "The microphone sends no sound.");
      yield resampler.convert(joined(arrived.splice(0)));
    }
  } finally {
    port.close();
  }
}
