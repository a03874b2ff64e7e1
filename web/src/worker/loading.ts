/** The networks, loaded in the order that a recording needs them, and kept for the next job. */

import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { type Detector, detectorFrom } from "../audio/detector.js";
import { SAMPLE_RATE } from "../audio/resampler.js";
import { setupError } from "../errors.js";
import { Checker } from "../prompt/checker.js";
import type { Bytes } from "../protocol/bytes.js";
import { evictAllBut, type PinnedFile, pinnedFiles } from "./downloads.js";
import { fetchManifest, type Manifest } from "./manifest.js";
import { Model } from "./model.js";
import type { Page } from "./page.js";

declare const RUNTIME_FILE: PinnedFile, DETECTOR_FILE: PinnedFile;

const MAX_THREADS = 4;
const WARM_UP_SECONDS = 4;
const EMPTY_MODULE = Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0);

const sessions = new Map<string, InferenceSession>();
let detector: Detector | undefined;
// Sessions open one at a time, even where a cancelled job has left one half open.
let last: Promise<unknown> = Promise.resolve();

const filesOf = ({ graph, backend, prompt }: Manifest) =>
  [RUNTIME_FILE, DETECTOR_FILE, graph, backend].concat(prompt ?? []);

export async function preload(page: Page): Promise<void> {
  const files = filesOf(await fetchManifest(page.signal));
  const report = (fraction: number) => page.report({ step: "downloading", fraction });
  await Promise.all([...pinnedFiles(files, page.signal, report), evictAllBut(files)]);
}

export async function requireWebAssembly(): Promise<void> {
  await WebAssembly.compile(EMPTY_MODULE).catch(() => {
    throw setupError(
      "unsupported",
      "Add 'wasm-unsafe-eval' to the Content-Security-Policy's script-src.",
    );
  });
}

/** One job's networks. A failure to load any of them ends the job at once. */
export class Loading {
  readonly detector: Promise<Detector>;
  readonly checker: Promise<Checker> | undefined;
  readonly model: Promise<Model>;
  #shown = false;

  constructor(manifest: Manifest, prompted: boolean, page: Page) {
    const prompt = prompted ? manifest.prompt : undefined;
    const missing = [
      ...(detector ? [] : [RUNTIME_FILE, DETECTOR_FILE]),
      ...[prompt ?? [], manifest.graph, manifest.backend].flat(),
    ].filter(({ sha256 }) => !sessions.has(sha256));
    const downloads = pinnedFiles(missing, page.signal, (fraction) => {
      if (this.#shown) page.report({ step: "downloading", fraction });
    });
    const contents = (file: PinnedFile) => downloads[missing.indexOf(file)]!;
    const open = (file: PinnedFile) => inTurn(() => session(file, contents(file), page));

    this.detector = inTurn(async () => {
      await dropAllBut(filesOf(manifest));
      return (detector ??= await start(await contents(RUNTIME_FILE), contents(DETECTOR_FILE)));
    });
    this.checker = prompt && open(prompt).then((graph) => new Checker(graph));
    this.model = Promise.all([open(manifest.graph), open(manifest.backend)]).then(
      ([graph, backend]) => new Model(graph, backend),
    );
    Promise.all([...downloads, this.detector, this.checker, this.model]).catch(page.fail);
  }

  /** Waits for a network. After `seconds`, the page stops recording and shows the download. */
  async waitFor<Network>(network: Promise<Network>, seconds = 0): Promise<Network> {
    const timer = setTimeout(() => (this.#shown = true), 1000 * seconds);
    return network.finally(() => {
      clearTimeout(timer);
      this.#shown = false;
    });
  }
}

function inTurn<Value>(work: () => Promise<Value>): Promise<Value> {
  return (last = last.then(work, work));
}

async function start(runtime: Bytes, graph: Promise<Bytes>): Promise<Detector> {
  env.wasm.wasmBinary = runtime;
  // Threads need shared memory, which only a cross-origin isolated page has.
  env.wasm.numThreads = crossOriginIsolated
    ? Math.min(MAX_THREADS, navigator.hardwareConcurrency)
    : 1;
  return detectorFrom(await graph);
}

async function session({ sha256 }: PinnedFile, graph: Promise<Bytes>, page: Page) {
  if (!sessions.has(sha256)) {
    const opened = await InferenceSession.create(await graph);
    sessions.set(sha256, opened);
    // A browser optimises WebAssembly only after running it, so a first run is slow.
    const awaited = page.step === "computing" || page.step === "downloading";
    if (!awaited && opened.inputNames.includes("samples")) {
      await opened.run({ samples: new Tensor(new Float32Array(WARM_UP_SECONDS * SAMPLE_RATE)) });
    }
  }
  return sessions.get(sha256)!;
}

async function dropAllBut(files: PinnedFile[]): Promise<void> {
  for (const [hash, old] of sessions) {
    if (files.some(({ sha256 }) => sha256 === hash)) continue;
    sessions.delete(hash);
    await old.release(); // the garbage collector does not free its WebAssembly memory
  }
  await evictAllBut(files);
}
