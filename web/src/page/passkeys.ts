/** A passkey serves only as a source of one secret. No server checks its signatures. */

import { VoxveilError } from "../errors.js";
import type { Passkey } from "../messages.js";
import { type Bytes, utf8 } from "../protocol/bytes.js";

const EXTENSIONS = { prf: { eval: { first: utf8("voxveil sealed copy") } } };
// Well within a ticket's five minutes.
const TIMEOUT_MILLISECONDS = 120_000;
const [ES256, RS256] = [-7, -257];
const IP_ADDRESS = /^[\d.]+$|^\[/;

const random = () => crypto.getRandomValues(new Uint8Array(32));

/** Whether this browser can seal a credential, given an authenticator that has the PRF too. */
export async function passkeysAvailable(): Promise<boolean> {
  if (IP_ADDRESS.test(location.hostname)) return false;
  const capabilities = await window.PublicKeyCredential?.getClientCapabilities?.();
  return !!capabilities?.["extension:prf"];
}

/** Nothing, if the visitor declines or their authenticator has no PRF. */
export async function newPasskey(user: string, signal: AbortSignal): Promise<Passkey | undefined> {
  const name = `${user} (Voxveil)`;
  const publicKey: PublicKeyCredentialCreationOptions = {
    rp: { name: location.hostname },
    // A repeated id would overwrite an earlier passkey, and so lose whatever that one seals.
    user: { id: random(), name, displayName: name },
    challenge: random(),
    pubKeyCredParams: [ES256, RS256].map((alg) => ({ type: "public-key", alg })),
    authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
    extensions: EXTENSIONS,
    timeout: TIMEOUT_MILLISECONDS,
  };
  try {
    const made = (await navigator.credentials.create({ publicKey, signal })) as PublicKeyCredential;
    if (!made.getClientExtensionResults().prf?.enabled) return undefined;
    // Most security keys give the secret only when they are used.
    return withSecret(made) ?? (await usePasskey([new Uint8Array(made.rawId)], signal));
  } catch {
    return undefined;
  }
}

export async function usePasskey(ids: Bytes[], signal: AbortSignal): Promise<Passkey> {
  const publicKey: PublicKeyCredentialRequestOptions = {
    challenge: random(),
    allowCredentials: ids.map((id) => ({ type: "public-key", id })),
    userVerification: "required",
    extensions: EXTENSIONS,
    timeout: TIMEOUT_MILLISECONDS,
  };
  try {
    const used = await navigator.credentials.get({ publicKey, signal });
    const passkey = withSecret(used as PublicKeyCredential);
    if (!passkey) throw new Error("The browser or the authenticator has no PRF extension.");
    return passkey;
  } catch (cause) {
    throw new VoxveilError("not_enrolled", String(cause), { reason: "passkey", cause });
  }
}

function withSecret(credential: PublicKeyCredential): Passkey | undefined {
  const secret = credential.getClientExtensionResults().prf?.results?.first;
  return (
    secret && {
      id: new Uint8Array(credential.rawId),
      secret: new Uint8Array(secret as ArrayBuffer),
    }
  );
}
