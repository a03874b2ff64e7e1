/** The speaker model: samples in, a unit vector out. */

import { type InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { unusableAudio } from "../errors.js";

export class Model {
  readonly #session: InferenceSession;
  readonly #backend: InferenceSession;

  constructor(session: InferenceSession, backend: InferenceSession) {
    this.#session = session;
    this.#backend = backend;
  }

  async embed(samples: Float32Array): Promise<Float32Array> {
    const { embedding } = await this.#session.run({ samples: new Tensor(samples) });
    return embedding!.data as Float32Array;
  }

  /** An embedding as a "template", or as the probe for the credentials of a model's identity. */
  async side(embedding: Float32Array, which: string): Promise<Float32Array> {
    const length = Math.hypot(...embedding);
    const unit = new Tensor(embedding.map((value) => value / length));
    const sides = await this.#backend.run({ embedding: unit });
    if (sides.speech && (sides.speech.data[0] as number) < 0) throw unusableAudio("no_speech");
    return sides[which]!.data as Float32Array;
  }
}
