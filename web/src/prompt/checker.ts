/** The part of a recording in which digits were read. It mirrors voxveil/prompt/checker.py. */

import { type InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { joined } from "../audio/arrays.js";
import { SAMPLE_RATE } from "../audio/resampler.js";
import { levelled, type Speech } from "../audio/speech.js";
import { unusableAudio } from "../errors.js";
import { decide } from "./decision.js";

const [HOP, OFFSET] = [384, 256];

/** The reasons of the `unusable_audio` errors that mean "read it again". */
export const REASONS = ["misread", "two_voices", "too_fast"];

export class Checker {
  readonly #session: InferenceSession;

  /** The session runs the graph that Python's `prompt_graph` makes. */
  constructor(session: InferenceSession) {
    this.#session = session;
  }

  /** Only the audio of the digits, at least `least` seconds. Throws `unusable_audio` otherwise. */
  async check(digits: string, samples: Float32Array, least: number): Promise<Speech> {
    const { costs, overlap } = await this.#session.run({
      samples: new Tensor(levelled(samples.slice())),
    });
    const { fault, kept } = decide(
      digits,
      costs!.data as Float32Array,
      overlap!.data as Float32Array,
    );
    if (fault) throw unusableAudio(fault);
    const starts = kept.map((at) => OFFSET + at * HOP);
    const read = joined(starts.map((start) => samples.subarray(start, start + HOP)));
    const seconds = read.length / SAMPLE_RATE;
    if (seconds < least) throw unusableAudio("too_fast");
    return { samples: levelled(read), seconds };
  }
}
