/** The worker of each assets folder. It outlives its job, so that the model stays loaded. */

import { setupError, VoxveilError } from "../errors.js";
import { blockingDirective } from "../policy.js";
import { invalid } from "./options.js";

export interface Started {
  worker: Worker;
  script: URL;
  /** Rejects if the worker cannot be loaded, and never resolves. */
  failure: Promise<never>;
}

const workers = new Map<string, Started>();

export function workerIn(assets: string | URL | undefined): Started {
  const folder = assets ? String(assets).replace(/\/?$/, "/") : import.meta.url;
  const script = new URL("worker.js", new URL(folder, document.baseURI));
  if (script.origin !== location.origin) {
    throw invalid(`\`assets\` must be on this page's origin, and is on ${script.origin}.`);
  }
  if (!workers.has(script.href)) workers.set(script.href, start(script));
  return workers.get(script.href)!;
}

function start(script: URL): Started {
  const worker = new Worker(script, { type: "module" });
  const failure = new Promise<never>((_, reject) => {
    worker.onerror = () => {
      workers.delete(script.href);
      worker.terminate();
      void whyNotLoaded(script).then(reject);
    };
  });
  return { worker, script, failure };
}

async function whyNotLoaded(script: URL): Promise<VoxveilError> {
  const response = await fetch(script, { method: "HEAD" }).catch(() => undefined);
  const mistake = (detail: string) => setupError("model_unavailable", detail);
  const directive = await blockingDirective(script);
  if (directive) return mistake(`The Content-Security-Policy's ${directive} blocks ${script}.`);
  if (!response) return new VoxveilError("model_unavailable", `Cannot fetch ${script}.`);
  const type = response.headers.get("content-type");
  if (!response.ok || !type?.includes("javascript")) {
    return mistake(
      `${script} answers ${response.status} with ${type}. ` +
        "`assets` must name the folder that holds the client's dist/assets.",
    );
  }
  if (crossOriginIsolated && !response.headers.has("cross-origin-embedder-policy")) {
    return mistake(`${script} needs the Cross-Origin-Embedder-Policy header that the page has.`);
  }
  return mistake(`${script} did not start. Is onnxruntime.js beside it?`);
}
