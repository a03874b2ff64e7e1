/** An enrolment and a login, top to bottom. Whatever can be refused is, before the download. */

import { bytesToHex, hexToBytes, randomBytes } from "@noble/hashes/utils.js";
import { VoxveilError } from "../errors.js";
import type { Job, Status } from "../messages.js";
import { signReplacement, startLogin } from "../protocol/login.js";
import { ID_BYTES, parametersFor, SEED_BYTES } from "../protocol/parameters.js";
import { drawMasks, Prover } from "../protocol/prover.js";
import { quantiseTemplate } from "../protocol/quantise.js";
import { encryptTemplate } from "../protocol/template.js";
import {
  credentialsOf,
  discard,
  keep,
  nextCounter,
  noteErased,
  noteStored,
} from "./credentials.js";
import { listen, type Microphone } from "./listen.js";
import { fetchManifest, loadModel, type Manifest } from "./model.js";
import { Refusal, Server, type TicketDetails } from "./server.js";

/** The page, as a job sees it. */
export interface Page {
  signal: AbortSignal;
  report(status: Status): void;
  microphone(): Promise<Microphone>;
}

export async function enroll(job: Job, page: Page): Promise<string> {
  const { server, details, account, manifest } = await prepare(job, page);
  const parameters = parametersFor(manifest.dimension, manifest.identity);
  const plan = { user: details.user, model: manifest.identity };
  const held = await honoured(account, details);
  await server.check({ ...plan, replaces: held.map(({ id }) => id) }, page.signal);
  const keys = await newSigningKeys();
  const template = await hear(job, page, manifest, "template");

  const seed = randomBytes(SEED_BYTES);
  const points = encryptTemplate(quantiseTemplate(template, parameters), seed, parameters);
  const publicKey = new Uint8Array(await crypto.subtle.exportKey("raw", keys.publicKey));
  const [id, model] = [bytesToHex(randomBytes(ID_BYTES)), manifest.identity];
  page.signal.throwIfAborted();
  await navigator.locks.request(`voxveil ${account}`, async () => {
    const old = await honoured(account, await server.describe(page.signal));
    const [replaces, context] = [old.map((credential) => credential.id), await server.context()];
    const signatures = await Promise.all(
      old.map(({ signingKey }) => signReplacement(signingKey, context, hexToBytes(id), publicKey)),
    );
    // Both old and new are kept until the server has answered. If its reply is lost, the next
    // login learns from the ticket which of them it holds.
    const heldAt = [server.address];
    await keep({ id, account, model, points, signingKey: keys.privateKey, counter: 0, heldAt });
    try {
      await server.enroll({ ...plan, device: id, publicKey, seed, replaces, signatures });
    } catch (error) {
      // The ticket may have been spent by this very request, as a browser can send one twice.
      if (error instanceof Refusal && error.code !== "unauthorized") await discard(id);
      throw error;
    }
    await Promise.all(replaces.map((replaced) => noteErased(replaced, server.address)));
  });
  return id;
}

export async function verify(job: Job, page: Page): Promise<string> {
  const { server, details, account, manifest } = await prepare(job, page);
  if (details.retry_after) {
    const retryAfter = details.retry_after;
    throw new VoxveilError("locked", "Too many failed attempts.", { retryAfter });
  }
  const credential = (await honoured(account, details)).find(({ model }) =>
    manifest.scores.includes(model),
  );
  if (!credential) {
    throw new VoxveilError(
      "not_enrolled",
      "Voice login is not set up in this browser, or its data was cleared or revoked. " +
        "Log in another way, then set it up again.",
    );
  }
  const parameters = parametersFor(manifest.dimension, credential.model);
  const signer = { id: hexToBytes(credential.id), signingKey: credential.signingKey };
  const context = await server.context();
  const binding = { suite: parameters.suite, serverName: server.name, context };

  const newProver = () => new Prover(credential.points, parameters, drawMasks(parameters));
  let prover!: Prover;
  const probe = await hear(job, page, manifest, credential.model, () => {
    prover = newProver();
  });
  const attempt = async (prover: Prover, above?: number) => {
    const counter = await nextCounter(credential.id, above);
    const login = await startLogin(prover, signer, binding, probe, counter);
    page.signal.throwIfAborted();
    return server.finish(await login.finish(await server.start(login.start)));
  };
  // The server refuses a counter that arrives after a higher one, so tabs must take turns.
  const { accepted, token } = await navigator.locks.request(`voxveil ${account}`, async () => {
    if (!credential.heldAt?.includes(server.address)) {
      await noteStored(credential.id, server.address);
    }
    return attempt(prover).catch((error) => {
      // A copy of this profile, or a faster clock, has got ahead.
      if (!(error instanceof Refusal) || error.lastCounter === undefined) throw error;
      return attempt(newProver(), error.lastCounter);
    });
  });
  if (accepted !== true || !token) throw new VoxveilError("rejected", "The voice did not match.");
  return token;
}

/** This browser's credentials that the server still honours. */
async function honoured(account: string, { devices }: TicketDetails) {
  return (await credentialsOf(account)).filter(({ id }) => devices.includes(id));
}

async function prepare(job: Job, page: Page) {
  page.report({ step: "preparing" });
  const server = new Server(job.server, job.ticket);
  const [details, manifest] = await Promise.all([
    server.describe(page.signal),
    fetchManifest(page.signal),
  ]);
  if (details.purpose !== job.action) {
    throw new VoxveilError("invalid_input", `The ticket is not for ${job.action}.`);
  }
  if (!details.models.some((card) => `${card.weights}/${card.front_end}` === manifest.identity)) {
    throw new VoxveilError("not_allowed", `The server does not accept the model ${manifest.name}.`);
  }
  const account = JSON.stringify([server.name, details.application_id, details.user]);
  return { server, details, account, manifest };
}

/** The visitor's side of a score. `meanwhile` runs as they begin to speak, while samples queue. */
async function hear(
  job: Job,
  page: Page,
  manifest: Manifest,
  side: string,
  meanwhile?: () => void,
) {
  const model = await loadModel(manifest, page.signal, (fraction) =>
    page.report({ step: "downloading", fraction }),
  );
  const microphone = await page.microphone();
  const report = (secondsNeeded: number) =>
    page.report(secondsNeeded ? { step: "listening", secondsNeeded } : { step: "computing" });
  report(job.seconds);
  meanwhile?.();
  await model.warmUp(job.seconds);
  return model.side(await listen(microphone, model, job, page.signal, report), side);
}

function newSigningKeys(): Promise<CryptoKeyPair> {
  return crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]).catch(() => {
    throw new VoxveilError("unsupported", "Voice login needs a newer browser, with Ed25519.");
  });
}
