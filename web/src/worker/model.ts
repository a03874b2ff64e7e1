/** The speaker model that `voxveil models export-web` wrote: samples in, a unit vector out. */

import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { type Detector, detectorFrom } from "../audio/detector.js";
import { SAMPLE_RATE } from "../audio/resampler.js";
import { NO_SPEECH } from "../audio/speech.js";
import { VoxveilError } from "../errors.js";
import { fetchAsset, type PinnedFile, pinnedFiles } from "./downloads.js";

declare const RUNTIME_FILE: PinnedFile, DETECTOR_FILE: PinnedFile;

const FORMAT_VERSION = 2;
const MAX_THREADS = 4;

export interface Manifest {
  format: number;
  name: string;
  identity: string;
  /** The identities whose credentials it can log in with. */
  scores: string[];
  dimension: number;
  backend: PinnedFile;
  graph: PinnedFile;
}

export async function fetchManifest(signal: AbortSignal): Promise<Manifest> {
  const response = await fetchAsset("model.json", { cache: "no-cache", signal });
  const manifest: Manifest | undefined = await response.json().catch(() => undefined);
  if (manifest?.format !== FORMAT_VERSION) {
    throw new VoxveilError(
      "model",
      "This site's model.json is damaged, or its script is of another version. Export it again.",
    );
  }
  return manifest;
}

export class Model {
  readonly detect: Detector;
  readonly #session: InferenceSession;
  readonly #backend: InferenceSession;
  #warm = false;

  constructor(session: InferenceSession, backend: InferenceSession, detect: Detector) {
    this.detect = detect;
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
    if (sides.speech && (sides.speech.data[0] as number) < 0) {
      throw new VoxveilError("unusable_audio", NO_SPEECH, { reason: "no_speech" });
    }
    return sides[which]!.data as Float32Array;
  }

  /** The garbage collector does not free a session's WebAssembly memory. */
  async release(): Promise<void> {
    await Promise.all([this.#session.release(), this.#backend.release()]);
  }

  /** A browser optimises WebAssembly only after running it, so a first run is slow. */
  async warmUp(seconds: number): Promise<void> {
    if (!this.#warm) await this.embed(new Float32Array(Math.round(seconds * SAMPLE_RATE)));
    this.#warm = true;
  }
}

let detect: Detector | undefined;
let loaded: { version: string; model: Model } | undefined;

export async function loadModel(
  manifest: Manifest,
  signal: AbortSignal,
  onProgress: (fraction: number) => void,
): Promise<Model> {
  const version = JSON.stringify(manifest);
  if (loaded?.version === version) return loaded.model;
  const files = [RUNTIME_FILE, manifest.graph, manifest.backend, DETECTOR_FILE];
  const [runtime, graph, backend, detector] = await pinnedFiles(files, signal, onProgress);
  env.wasm.wasmBinary = runtime!;
  // Threads need shared memory, which only a cross-origin isolated page has.
  env.wasm.numThreads = crossOriginIsolated
    ? Math.min(MAX_THREADS, navigator.hardwareConcurrency)
    : 1;
  detect ??= await detectorFrom(detector!);
  const session = await InferenceSession.create(graph!);
  const model = new Model(session, await InferenceSession.create(backend!), detect);
  await loaded?.model.release();
  loaded = { version, model };
  return model;
}
