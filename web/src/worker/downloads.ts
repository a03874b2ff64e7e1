/** Large files: fetched once, kept in the browser's cache, and checked by hash at every use. */

import { bytesToHex } from "@noble/hashes/utils.js";
import { setupError, VoxveilError } from "../errors.js";
import { blockingDirective } from "../policy.js";
import type { Bytes } from "../protocol/bytes.js";

const CACHE = "voxveil-files-1";
const STALL_MILLISECONDS = 20_000;

export interface PinnedFile {
  file: string;
  sha256: string;
  bytes: number;
}

/** Each file's contents. They are fetched in turn, so that the first is of use soonest. */
export function pinnedFiles(
  files: PinnedFile[],
  signal: AbortSignal,
  onProgress: (fraction: number) => void,
): Promise<Bytes>[] {
  const sum = (some: PinnedFile[]) => some.reduce((total, file) => total + file.bytes, 0);
  let previous: Promise<unknown> = Promise.resolve();
  return files.map((file, at) => {
    const report = (bytes: number) => onProgress((sum(files.slice(0, at)) + bytes) / sum(files));
    const contents = previous.then(() => pinnedFile(file, signal, report));
    previous = contents;
    return contents;
  });
}

/** Earlier versions of this folder's files leave the cache. */
export async function evictAllBut(files: PinnedFile[]): Promise<void> {
  const cache = await openCache();
  for (const old of (await cache?.keys().catch(() => undefined)) ?? []) {
    const ours = new URL("./", old.url).href === asset("./").href;
    if (ours && !files.some((file) => address(file) === old.url)) await cache?.delete(old);
  }
}

/** A file of the assets folder, as its chunks. It fails if they stop coming. */
export async function* fetchAsset(name: string, cache: RequestCache, cancel: AbortSignal) {
  const [url, stall] = [asset(name), new AbortController()];
  async function watched<Value>(step: Promise<Value>): Promise<Value> {
    const watchdog = setTimeout(() => stall.abort(), STALL_MILLISECONDS);
    try {
      return await step;
    } catch (error) {
      cancel.throwIfAborted();
      const directive = await blockingDirective(url);
      if (directive) throw mistake(`Add 'self' to the Content-Security-Policy's ${directive}.`);
      const cause = stall.signal.aborted ? "has stalled" : `failed with ${error}`;
      throw new VoxveilError("model_unavailable", `The download of ${url} ${cause}.`);
    } finally {
      clearTimeout(watchdog);
    }
  }

  const signal = AbortSignal.any([cancel, stall.signal]);
  const response = await watched(fetch(url, { cache, signal }));
  const type = response.headers.get("content-type");
  // Many sites answer for a missing file with their home page.
  if (!response.ok || type?.startsWith("text/html")) {
    const answer = `${url} answers ${response.status} with ${type}.`;
    if (response.status >= 500) throw new VoxveilError("model_unavailable", answer);
    throw mistake(
      `${answer} That folder needs the client's dist/assets, ` +
        "and what `voxveil models export-web` writes.",
    );
  }
  const reader = response.body!.getReader();
  for (let chunk; (chunk = (await watched(reader.read())).value);) yield chunk;
}

const asset = (name: string) => new URL(name, import.meta.url);
const address = ({ file, sha256 }: PinnedFile) => `${asset(file)}?sha256=${sha256}`;
const mistake = (detail: string) => setupError("model_unavailable", detail);
// Without a cache, as in some private windows or on a full disk, logins still work.
const openCache = () => caches.open(CACHE).catch(() => undefined);

async function pinnedFile(file: PinnedFile, signal: AbortSignal, onBytes: (all: number) => void) {
  // Under the lock, a second tab waits for the first one's download instead of repeating it.
  return await navigator.locks.request(address(file), { signal }, async () => {
    const cache = await openCache();
    const response = await cache?.match(address(file)).catch(() => undefined);
    const kept = await response?.arrayBuffer().catch(() => undefined);
    if (kept && (await matches(kept, file))) return new Uint8Array(kept);
    const data = await download(file, signal, onBytes);
    await cache?.put(address(file), new Response(data)).catch(() => undefined);
    return data;
  });
}

async function download(file: PinnedFile, signal: AbortSignal, onBytes: (all: number) => void) {
  const data = new Uint8Array(file.bytes);
  let filled = 0;
  for await (const chunk of fetchAsset(file.file, "no-store", signal)) {
    if (filled + chunk.length > data.length) break;
    data.set(chunk, filled);
    onBytes((filled += chunk.length));
  }
  if (!(await matches(data, file))) {
    throw new VoxveilError(
      "model",
      `${asset(file.file)} does not have the SHA-256 that it should.`,
    );
  }
  return data;
}

async function matches(data: BufferSource, file: PinnedFile): Promise<boolean> {
  return bytesToHex(new Uint8Array(await crypto.subtle.digest("SHA-256", data))) === file.sha256;
}
