/** When a recording has heard enough. It mirrors voxveil/audio/endpoint.py. */

import type { Detector } from "./detector.js";
import { SAMPLE_RATE } from "./resampler.js";
import { SpeechCollector } from "./speech.js";

const PAUSE_SECONDS = 1.2;
const PATIENCE_SECONDS = 10;

export const longestRecording = (seconds: number) => 2 * seconds + PATIENCE_SECONDS;

/** Waits for `wanted` seconds of speech, or `enough` and then a pause. */
export class Endpointer {
  readonly collector: SpeechCollector;
  readonly #wanted: number;
  readonly #enough: number;
  #elapsed = 0;
  #most = 0;
  #lastWord = 0;

  constructor(detect: Detector, wanted: number, enough: number) {
    this.collector = new SpeechCollector(detect);
    this.#wanted = wanted;
    this.#enough = enough;
  }

  /** Takes mono 16 kHz samples. True when the recording should end. */
  async add(block: Float32Array): Promise<boolean> {
    this.#elapsed += block.length / SAMPLE_RATE;
    await this.collector.add(block);
    const spoken = this.collector.seconds;
    if (spoken > this.#most) [this.#most, this.#lastWord] = [spoken, this.#elapsed];
    const paused = spoken >= this.#enough && this.#elapsed - this.#lastWord >= PAUSE_SECONDS;
    return spoken >= this.#wanted || paused || this.#elapsed >= longestRecording(this.#wanted);
  }
}
