/** The speaker model: samples in, a unit vector out. */

import { type InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { unit } from "../audio/arrays.js";
import { lowestLikeness, pieces } from "../audio/speakers.js";
import { unusableAudio } from "../errors.js";

type Outputs = Record<string, Float32Array>;

const isVoice = ({ speech }: Outputs) => !speech || speech[0]! >= 0;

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
    const outputs = await this.#outputs(embedding);
    if (!isVoice(outputs)) throw unusableAudio("no_speech");
    return outputs[which]!;
  }

  /** Either of two people could open a template of both. Only a model with a cohort can tell. */
  async requireOneSpeaker(samples: Float32Array): Promise<void> {
    if (!this.#backend.outputNames.includes("voice")) return;
    const heard = [];
    for (const piece of pieces(samples)) heard.push(await this.#outputs(await this.embed(piece)));
    const voices = heard.filter(isVoice).map(({ voice }) => voice!);
    const { groups, least_likeness: least } = heard[0]!;
    if (lowestLikeness(voices, groups!) < least![0]!) throw unusableAudio("different_speakers");
  }

  async #outputs(embedding: Float32Array): Promise<Outputs> {
    const tensors = await this.#backend.run({ embedding: new Tensor(unit(embedding)) });
    return Object.fromEntries(
      Object.entries(tensors).map(([name, { data }]) => [name, data as Float32Array]),
    );
  }
}
