/** The speech in a stream. It mirrors `SpeechCollector` in voxveil/audio/speech.py. */

import { unusableAudio } from "../errors.js";
import { joined } from "./arrays.js";
import { AHEAD, BEHIND, type Detector, HOP, THRESHOLD } from "./detector.js";
import { SAMPLE_RATE } from "./resampler.js";

const LEVEL = 0.05;
const MARGIN = 8;
const QUIETEST_SOUND = 2e-4;

/** Mono 16 kHz samples with long pauses cut, and how many seconds of them are speech. */
export interface Speech {
  samples: Float32Array;
  seconds: number;
}

interface Hop {
  samples: Float32Array;
  spoken: boolean;
}

export class SpeechCollector {
  readonly #detect: Detector;
  readonly #settled: Hop[] = [];
  #provisional: Hop[] = [];
  #held: Float32Array = new Float32Array();
  /** How many of the hops held are settled, and only context. */
  #context = 0;
  #swing = 0;

  constructor(detect: Detector) {
    this.#detect = detect;
  }

  async add(block: Float32Array): Promise<void> {
    const range = (pick: typeof Math.max) => block.reduce((a, b) => pick(a, b), block[0] ?? 0);
    this.#swing = Math.max(this.#swing, range(Math.max) - range(Math.min));
    const held = joined([this.#held, block]);
    const probabilities = await this.#detect(held);
    const end = Math.max(this.#context, probabilities.length - AHEAD - MARGIN);
    this.#provisional = [];
    for (let at = this.#context; at < probabilities.length; at++) {
      const near = probabilities.subarray(Math.max(0, at - MARGIN), at + MARGIN + 1);
      if (!probabilities[at] || Math.max(...near) <= THRESHOLD) continue;
      (at < end ? this.#settled : this.#provisional).push({
        samples: held.slice(at * HOP, (at + 1) * HOP),
        spoken: probabilities[at]! > THRESHOLD,
      });
    }
    const dropped = Math.max(0, end - BEHIND - MARGIN);
    this.#held = held.subarray(dropped * HOP);
    this.#context = end - dropped;
  }

  get seconds(): number {
    return (this.#hops().filter((hop) => hop.spoken).length * HOP) / SAMPLE_RATE;
  }

  /** The speech so far. Throws `unusable_audio` if there is less than `least` seconds. */
  speech(least: number): Speech {
    const { seconds } = this;
    if (seconds < least) {
      const silent = this.#swing < QUIETEST_SOUND;
      throw unusableAudio(seconds ? "too_short" : silent ? "silence" : "no_speech");
    }
    return { samples: levelled(joined(this.#hops().map((hop) => hop.samples))), seconds };
  }

  #hops(): Hop[] {
    return [...this.#settled, ...this.#provisional];
  }
}

export function levelled(samples: Float32Array): Float32Array {
  let [sum, squares] = [0, 0];
  for (let at = 0; at < samples.length; at++) {
    sum += samples[at]!;
    squares += samples[at]! ** 2;
  }
  const mean = sum / samples.length;
  const gain = LEVEL / Math.sqrt(squares / samples.length - mean ** 2);
  for (let at = 0; at < samples.length; at++) samples[at] = (samples[at]! - mean) * gain;
  return samples;
}
