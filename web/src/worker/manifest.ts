/** The model.json that `voxveil models export-web` wrote. */

import { setupError } from "../errors.js";
import { concat } from "../protocol/bytes.js";
import { fetchAsset, type PinnedFile } from "./downloads.js";

const FORMAT_VERSION = 2;

export interface Manifest {
  format: number;
  name: string;
  identity: string;
  /** The identities whose credentials it can log in with. */
  scores: string[];
  dimension: number;
  backend: PinnedFile;
  graph: PinnedFile;
  /** Missing if the prompt's encoder could not be had. */
  prompt?: PinnedFile;
}

export async function fetchManifest(signal: AbortSignal): Promise<Manifest> {
  const chunks = [];
  for await (const chunk of fetchAsset("model.json", "no-cache", signal)) chunks.push(chunk);
  const manifest = await new Response(concat(chunks)).json().catch(() => undefined);
  if (manifest?.format !== FORMAT_VERSION) {
    throw setupError(
      "model",
      "model.json is damaged, or of another version than this client. " +
        "Run `voxveil models export-web` again.",
    );
  }
  return manifest;
}
