/** What the device signs: a login's two messages, a request for digits, and a replacement. */

import { numberToBytesLE } from "@noble/curves/utils.js";
import { type Bytes, concat, pack, utf8 } from "./bytes.js";
import type { Prover } from "./prover.js";

/** What a login is for. Each side supplies it itself, and both signatures cover it. */
export interface Binding {
  suite: string;
  serverName: string;
  context: Uint8Array;
}

export interface Signer {
  id: Uint8Array;
  signingKey: CryptoKey;
}

/** Message 1, and the way to answer its challenge with message 3. */
export async function startLogin(
  prover: Prover,
  { id, signingKey }: Signer,
  { suite, serverName, context }: Binding,
  probe: Iterable<number>,
  counter: number,
): Promise<{ start: Bytes; finish(challenge: Uint8Array): Promise<Bytes> }> {
  async function signed(step: string, body: Bytes, ...earlier: Uint8Array[]): Promise<Bytes> {
    const text = pack(utf8(step), utf8(suite), utf8(serverName), context, ...earlier, body);
    return concat([body, new Uint8Array(await crypto.subtle.sign("Ed25519", signingKey, text))]);
  }

  const body = concat([id, numberToBytesLE(counter, 8), prover.commit(probe)]);
  const start = await signed("start", body);
  return {
    start,
    finish: async (challenge) => signed("finish", prover.respond(challenge), start, challenge),
  };
}

/** An old credential gives way to a new one by signing its id and public key. */
export async function signReplacement(
  oldKey: CryptoKey,
  context: Uint8Array,
  id: Uint8Array,
  publicKey: Uint8Array,
): Promise<Uint8Array> {
  const text = pack(utf8("replace"), context, id, publicKey);
  return new Uint8Array(await crypto.subtle.sign("Ed25519", oldKey, text));
}

/** Only a credential's holder can draw digits for it. */
export async function signPromptRequest(
  { id, signingKey }: Signer,
  context: Uint8Array,
): Promise<Uint8Array> {
  const text = pack(utf8("prompt"), context, id);
  return new Uint8Array(await crypto.subtle.sign("Ed25519", signingKey, text));
}
