/** The embedding of most of the speech so far. It mirrors voxveil/models/live.py. */

import { SAMPLE_RATE } from "../audio/resampler.js";
import type { Speech, SpeechCollector } from "../audio/speech.js";
import type { Job } from "../messages.js";
import type { Model } from "./model.js";

// A little longer than Python's, since the last draft must be done before the speech is.
const TAIL_SECONDS = 0.4;
const MAX_TAIL_SECONDS = 1;

export class Draft {
  /** Set once it has loaded. Until then nothing is drafted. */
  model: Model | undefined;
  readonly #least: number;
  readonly #nearly: number;
  #vector: Float32Array | undefined;
  #embedded = 0;
  #seen = 0;

  constructor({ seconds, leastSeconds }: Job) {
    this.#least = leastSeconds;
    this.#nearly = seconds - TAIL_SECONDS;
  }

  async refresh(collector: SpeechCollector): Promise<void> {
    const { seconds } = collector;
    const paused = seconds <= this.#seen && seconds !== this.#embedded;
    const nearlyDone = this.#embedded < this.#nearly && this.#nearly <= seconds;
    this.#seen = seconds;
    if (this.model && (paused || nearlyDone) && seconds >= this.#least) {
      this.#vector = await this.model.embed(collector.speech(seconds).samples);
      this.#embedded = seconds;
    }
  }

  async finish(model: Model, { samples, seconds }: Speech): Promise<Float32Array> {
    const fresh = seconds - this.#embedded;
    if (!this.#vector || fresh < 0 || fresh > MAX_TAIL_SECONDS) return model.embed(samples);
    if (!fresh) return this.#vector;
    const length = Math.round(Math.max(TAIL_SECONDS, fresh) * SAMPLE_RATE);
    const tail = await model.embed(samples.subarray(-length));
    return this.#vector.map((value, at) => this.#embedded * value + fresh * tail[at]!);
  }
}
