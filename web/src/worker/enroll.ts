/** An enrolment, top to bottom. */

import { bytesToHex, hexToBytes, randomBytes } from "@noble/hashes/utils.js";
import { VoxveilError } from "../errors.js";
import type { Job, Result } from "../messages.js";
import { signReplacement } from "../protocol/login.js";
import { ID_BYTES, parametersFor, SEED_BYTES } from "../protocol/parameters.js";
import { quantiseTemplate } from "../protocol/quantise.js";
import { seal } from "../protocol/sealing.js";
import { encryptTemplate } from "../protocol/template.js";
import {
  checkStorage,
  discard,
  keep,
  noteErased,
  unreadableKey,
  withAccount,
} from "./credentials.js";
import { hearSpeech } from "./listen.js";
import { Loading } from "./loading.js";
import type { Page } from "./page.js";
import { honoured, prepare } from "./prepare.js";
import { type Enrollment, Refusal } from "./server.js";

export async function enroll(job: Job, page: Page): Promise<Result> {
  const { server, details, account, manifest } = await prepare(job, page);
  const [id, model] = [bytesToHex(randomBytes(ID_BYTES)), manifest.identity];
  const plan = { user: details.user, model };
  const held = await honoured(account, details);
  await server.check({ ...plan, replaces: held.map(({ id }) => id) });
  const { publicKey, signingKey, pkcs8 } = await newKeys();
  await checkStorage(signingKey);

  const loading = new Loading(manifest, false, page);
  const embedding = await hearSpeech(job, page, loading);
  const template = await (await loading.model).side(embedding, "template");
  const parameters = parametersFor(manifest.dimension, model);
  const seed = randomBytes(SEED_BYTES);
  const points = encryptTemplate(quantiseTemplate(template, parameters), seed, parameters);

  // Only now, so that a recording that fails leaves no useless passkey behind.
  if (job.passkey) page.report({ step: "passkey" });
  const passkey = job.passkey ? await page.ask("newPasskey", details.user) : undefined;
  const sealed = passkey && {
    passkey_id: passkey.id,
    data: await seal(passkey.secret, { account, id }, { model, pkcs8, points }),
  };
  pkcs8.fill(0);

  await withAccount(account, page.signal, async () => {
    const old = await honoured(account, await server.describe());
    const [replaces, context] = [old.map((credential) => credential.id), await server.context()];
    const enrollment: Enrollment = {
      ...plan,
      device: id,
      public_key: publicKey,
      secret: seed,
      replaces,
      signatures: await Promise.all(
        old.map((each) => signReplacement(each.signingKey, context, hexToBytes(id), publicKey)),
      ),
      label: job.label,
      consent: { notice: job.notice },
      sealed_copy: sealed,
    };
    page.signal.throwIfAborted();
    page.report({ step: "saving" });
    // Both old and new are kept until the server has answered. If its reply is lost, the next
    // login learns from the ticket which of them it holds.
    await keep({ id, account, model, points, signingKey, counter: 0, heldAt: [server.address] });
    try {
      await server.enroll(enrollment);
    } catch (error) {
      // The ticket may have been spent by this very request, as a browser can send one twice.
      if (error instanceof Refusal && error.code !== "unauthorized") await discard(id);
      throw error;
    }
    await Promise.all(replaces.map((replaced) => noteErased(replaced, server.address)));
  });
  return { value: id, sealed: !!sealed };
}

/** The private key is readable only as `pkcs8`, which is for sealing and is never stored. */
async function newKeys() {
  const keys = await crypto.subtle.generateKey("Ed25519", true, ["sign", "verify"]).catch(() => {
    throw new VoxveilError("unsupported", "This browser's WebCrypto has no Ed25519.");
  });
  const publicKey = new Uint8Array(await crypto.subtle.exportKey("raw", keys.publicKey));
  const pkcs8 = new Uint8Array(await crypto.subtle.exportKey("pkcs8", keys.privateKey));
  return { publicKey, pkcs8, signingKey: await unreadableKey(pkcs8) };
}
