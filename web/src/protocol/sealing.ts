/**
 * A credential's copy for the server to keep, which only its passkey opens.
 *
 * A version byte, a 12-byte nonce, and the AES-256-GCM ciphertext of the packed model identity,
 * PKCS #8 signing key and points. The key is HKDF-SHA-256 of the passkey's PRF output.
 */

import { VoxveilError } from "../errors.js";
import { type Bytes, concat, pack, unpack, utf8 } from "./bytes.js";

const VERSION = 1;
const NONCE_BYTES = 12;

/** Whose copy it is. The key depends on both, so a server cannot pass one off as another. */
export interface Owner {
  account: string;
  id: string;
}

export interface Contents {
  model: string;
  pkcs8: Bytes;
  points: Bytes;
}

export async function seal(secret: Bytes, owner: Owner, contents: Contents): Promise<Bytes> {
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const plain = pack(utf8(contents.model), contents.pkcs8, contents.points);
  const key = await keyFor(secret, owner);
  const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, plain);
  return concat([Uint8Array.of(VERSION), iv, new Uint8Array(sealed)]);
}

export async function unseal(secret: Bytes, owner: Owner, copy: Bytes): Promise<Contents> {
  const refuse = (detail: string) => new VoxveilError("not_enrolled", detail);
  if (copy[0] !== VERSION) throw refuse(`The sealed copy has the unknown version ${copy[0]}.`);
  const [iv, sealed] = [copy.subarray(1, 1 + NONCE_BYTES), copy.subarray(1 + NONCE_BYTES)];
  const plain = await crypto.subtle
    .decrypt({ name: "AES-GCM", iv }, await keyFor(secret, owner), sealed)
    .catch(() => Promise.reject(refuse("The passkey does not open the sealed copy.")));
  const [model, pkcs8, points] = unpack(new Uint8Array(plain), 3) ?? [];
  if (!model || !pkcs8 || !points) throw refuse("The sealed copy does not hold a credential.");
  return { model: new TextDecoder().decode(model), pkcs8, points };
}

async function keyFor(secret: Bytes, { account, id }: Owner): Promise<CryptoKey> {
  const info = pack(utf8(`voxveil sealed copy ${VERSION}`), utf8(id));
  return crypto.subtle.deriveKey(
    { name: "HKDF", hash: "SHA-256", salt: utf8(account), info },
    await crypto.subtle.importKey("raw", secret, "HKDF", false, ["deriveKey"]),
    { name: "AES-GCM", length: 256 },
    false,
    ["encrypt", "decrypt"],
  );
}
