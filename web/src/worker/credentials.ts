/** This browser's credentials, in IndexedDB. None holds a seed, a voiceprint or a readable key. */

import { randomBytes } from "@noble/hashes/utils.js";
import { VoxveilError } from "../errors.js";

const DATABASE = "voxveil";
const STORE = "credentials";
const FORMAT_VERSION = 1;
const TRIAL_BYTES = 1 << 15;
// So that no server can use up a credential's counters.
const MAX_CATCH_UP = 2 ** 52;
// Stands for where a credential that was stored with no address came from.
const UNKNOWN_ADDRESS = "";

export interface Credential {
  id: string;
  /** The server's name, the application's id and the user's name, as a JSON array. */
  account: string;
  model: string;
  points: Uint8Array;
  signingKey: CryptoKey;
  counter: number;
  /** The servers at which it has worked. A copy of a server answers just as its original does. */
  heldAt?: string[];
}

export function unreadableKey(pkcs8: BufferSource): Promise<CryptoKey> {
  return crypto.subtle.importKey("pkcs8", pkcs8, "Ed25519", false, ["sign"]);
}

/** Tabs take turns, since the server refuses a counter that arrives after a higher one. */
export async function withAccount<Result>(
  account: string,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  return await navigator.locks.request(`voxveil ${account}`, { signal }, work);
}

export function credentialsOf(account: string): Promise<Credential[]> {
  return transact((store) => store.index("account").getAll(account));
}

export async function keep(credential: Credential): Promise<void> {
  await transact((store) => store.put(credential), "strict");
}

/** Stores something of a credential's size and kind, so that nobody speaks in vain. */
export async function checkStorage(signingKey: CryptoKey): Promise<void> {
  // Random, since a browser may compress what it stores.
  const trial = { id: "trial", signingKey, points: randomBytes(TRIAL_BYTES) };
  await transact((store) => store.put(trial), "strict");
  await discard(trial.id);
}

export async function discard(id: string): Promise<void> {
  await transact((store) => store.delete(id));
}

/** Stores a new counter and returns it. The clock covers for one lost in a crash or a restore. */
export async function nextCounter(id: string, above = 0): Promise<number> {
  let counter = Math.max(Date.now(), Math.min(above, MAX_CATCH_UP) + 1);
  await change(id, (credential) => {
    counter = Math.max(counter, credential.counter + 1);
    return { ...credential, counter };
  });
  return counter;
}

/** The server at this address has shown that it holds the credential. */
export function noteStored(id: string, address: string): Promise<void> {
  return change(id, (credential) => ({
    ...credential,
    heldAt: [...heldElsewhere(credential, address), address],
  }));
}

/** The server at this address has erased the credential. Its word counts for itself alone. */
export function noteErased(id: string, address: string): Promise<void> {
  return change(id, (credential) => {
    const heldAt = heldElsewhere(credential, address);
    return heldAt.length ? { ...credential, heldAt } : undefined;
  });
}

function heldElsewhere({ heldAt = [UNKNOWN_ADDRESS] }: Credential, address: string): string[] {
  return heldAt.filter((other) => other !== address);
}

/** Stores what `edit` makes of a credential, or deletes it if that is nothing. */
async function change(id: string, edit: (held: Credential) => Credential | undefined) {
  await transact((store) => {
    const request = store.get(id);
    request.onsuccess = () => {
      const edited = request.result && edit(request.result);
      if (edited) store.put(edited);
      else store.delete(id);
    };
    return request;
  });
}

/** Resolves once the transaction has committed. */
function transact<Result>(
  act: (store: IDBObjectStore) => IDBRequest<Result>,
  durability: IDBTransactionDurability = "relaxed",
): Promise<Result> {
  return new Promise<Result>((resolve, reject) => {
    const opening = indexedDB.open(DATABASE, FORMAT_VERSION);
    opening.onupgradeneeded = () => {
      const store = opening.result.createObjectStore(STORE, { keyPath: "id" });
      store.createIndex("account", "account");
    };
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      try {
        const transaction = opening.result.transaction(STORE, "readwrite", { durability });
        const request = act(transaction.objectStore(STORE));
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = () => reject(transaction.error);
      } catch (error) {
        reject(error);
      } finally {
        opening.result.close();
      }
    };
  }).catch((error: DOMException | null) => {
    throw new VoxveilError("storage", `IndexedDB failed with ${error}.`);
  });
}
