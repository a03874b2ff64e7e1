/** The speaker model that `voxveil models export-web` wrote: samples in, a unit vector out. */

import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { type Detector, detectorFrom } from "../audio/detector.js";
import { SAMPLE_RATE } from "../audio/resampler.js";
import { VoxveilError } from "../errors.js";
import { fetchAsset, type PinnedFile, pinnedFiles } from "./downloads.js";

declare const RUNTIME_FILE: PinnedFile, DETECTOR_FILE: PinnedFile;

const FORMAT_VERSION = 1;
const MAX_THREADS = 4;

export interface Manifest {
  format: number;
  name: string;
  identity: string;
  dimension: number;
  graph: PinnedFile;
}

export async function fetchManifest(signal: AbortSignal): Promise<Manifest> {
  const response = await fetchAsset("model.json", { cache: "no-cache", signal });
  const manifest: Manifest | undefined = await response.json().catch(() => undefined);
  if (manifest?.format !== FORMAT_VERSION) {
    throw new VoxveilError(
      "model",
      "This site's model.json is damaged, or too new for its script.",
    );
  }
  return manifest;
}

export class Model {
  readonly detect: Detector;
  readonly #session: InferenceSession;
  #warm = false;

  constructor(session: InferenceSession, detect: Detector) {
    this.detect = detect;
    this.#session = session;
  }

  async embed(samples: Float32Array): Promise<Float32Array> {
    const { embedding } = await this.#session.run({ samples: new Tensor(samples) });
    return embedding!.data as Float32Array;
  }

  /** The garbage collector does not free a session's WebAssembly memory. */
  release(): Promise<void> {
    return this.#session.release();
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
  const files = [RUNTIME_FILE, manifest.graph, DETECTOR_FILE];
  const [runtime, graph, detector] = await pinnedFiles(files, signal, onProgress);
  env.wasm.wasmBinary = runtime!;
  // Threads need shared memory, which only a cross-origin isolated page has.
  env.wasm.numThreads = crossOriginIsolated
    ? Math.min(MAX_THREADS, navigator.hardwareConcurrency)
    : 1;
  detect ??= await detectorFrom(detector!);
  const model = new Model(await InferenceSession.create(graph!), detect);
  await loaded?.model.release();
  loaded = { version, model };
  return model;
}
