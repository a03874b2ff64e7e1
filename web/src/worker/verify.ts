/** A login, top to bottom. */

import { equalBytes } from "@noble/curves/utils.js";
import { hexToBytes } from "@noble/hashes/utils.js";
import { asProblem, type Problem, setupError, VoxveilError } from "../errors.js";
import type { Job, Result } from "../messages.js";
import { REASONS } from "../prompt/checker.js";
import { concat, utf8 } from "../protocol/bytes.js";
import { signPromptRequest, startLogin } from "../protocol/login.js";
import { parametersFor } from "../protocol/parameters.js";
import { drawMasks, Prover } from "../protocol/prover.js";
import { unseal } from "../protocol/sealing.js";
import {
  type Credential,
  keep,
  nextCounter,
  noteStored,
  unreadableKey,
  withAccount,
} from "./credentials.js";
import { hearDigits, hearSpeech } from "./listen.js";
import { Loading } from "./loading.js";
import type { Page } from "./page.js";
import { honoured, prepare, type Prepared } from "./prepare.js";
import { type Decision, Refusal } from "./server.js";

const MAX_READINGS = 3;
const MAX_STARTS = 3;

export async function verify(job: Job, page: Page): Promise<Result> {
  const prepared = await prepare(job, page);
  const { server, details, account, manifest } = prepared;
  if (details.retry_after)
    throw new VoxveilError("locked", "", { retryAfter: details.retry_after });
  const prompted = isPrompted(job, prepared);
  const usable = ({ model }: Credential) => manifest.scores.includes(model);
  const stored = (await honoured(account, details)).find(usable);
  const credential = stored ?? (await restored(prepared, page));
  if (!credential || !usable(credential)) throw new VoxveilError("not_enrolled");

  const loading = new Loading(manifest, prompted, page);
  const parameters = parametersFor(manifest.dimension, credential.model);
  const signer = { id: hexToBytes(credential.id), signingKey: credential.signingKey };
  const ticketHash = await server.context();
  const newProver = () => new Prover(credential.points, parameters, drawMasks(parameters));

  const logIn = async (digits = ""): Promise<Decision> => {
    let prover!: Prover;
    const meanwhile = () => void (prover = newProver());
    const embedding = await (digits
      ? hearDigits(job, page, loading, digits, meanwhile)
      : hearSpeech(job, page, loading, meanwhile));
    const probe = await (await loading.model).side(embedding, credential.model);
    const context = concat([ticketHash, utf8(digits)]);
    const binding = { suite: parameters.suite, serverName: server.name, context };
    return withAccount(account, page.signal, async () => {
      if (!credential.heldAt?.includes(server.address)) {
        await noteStored(credential.id, server.address);
      }
      for (let starts = 1, above = 0; ; starts++, prover = newProver()) {
        const counter = await nextCounter(credential.id, above);
        const login = await startLogin(prover, signer, binding, probe, counter);
        try {
          return await server.finish(await login.finish(await server.start(login.start)));
        } catch (error) {
          // Another browser with this credential, or a faster clock, has got ahead.
          const behind = error instanceof Refusal ? error.lastCounter : undefined;
          if (behind === undefined || starts === MAX_STARTS) throw error;
          above = behind;
        }
      }
    });
  };

  const draw = async (misread: boolean) =>
    server.digits(credential.id, await signPromptRequest(signer, ticketHash), misread);
  const decision = await (prompted ? withDigits(page, draw, logIn) : logIn());
  if (typeof decision.accepted !== "boolean")
    throw new VoxveilError("protocol", "No verdict came.");
  if (!decision.accepted || !decision.token) {
    throw new VoxveilError("rejected", "", { retryAfter: decision.retry_after || undefined });
  }
  // The passkey alone leaves nothing here. Without storage, it is only asked for again next time.
  if (!stored) await keep(credential).catch(() => undefined);
  return { value: decision.token, reenroll: decision.reenroll };
}

function isPrompted(job: Job, { details, manifest }: Prepared): boolean {
  const required = details.prompt === "required";
  if (!required && (details.prompt === "waived" || job.prompt !== "preferred")) return false;
  if (job.prompt === "never") {
    throw setupError("prompt_required", "The server requires digits. Give `verify` an `onPrompt`.");
  }
  if (manifest.prompt) return true;
  const detail = "model.json names no prompt graph. Run `voxveil models export-web` while online.";
  if (required) throw setupError("model", detail);
  console.warn(`Voxveil: no digits are asked for. ${detail}`);
  return false;
}

/** Shows the digits and logs in with them. A slip of the tongue earns another reading. */
async function withDigits(
  page: Page,
  draw: (misread: boolean) => Promise<string>,
  logIn: (digits: string) => Promise<Decision>,
): Promise<Decision> {
  let digits = await draw(false);
  for (let readings = 1, problem: Problem | undefined; ; readings++) {
    await page.ask("prompt", { digits, problem });
    try {
      return await logIn(digits);
    } catch (error) {
      problem = asProblem(error);
      const misread = REASONS.includes(problem.reason ?? "");
      if (!misread && problem.code !== "prompt_expired") throw error;
      digits = await draw(misread);
      if (readings === MAX_READINGS) throw error;
    }
  }
}

/** The credential whose sealed copy the visitor's passkey opens, if the server keeps any. */
async function restored({ server, details, account }: Prepared, page: Page) {
  if (!details.passkeys.length) return undefined;
  page.report({ step: "passkey" });
  const ids = details.passkeys.map(({ passkey_id }) => passkey_id);
  const passkey = await page.ask("passkey", ids);
  const id = details.passkeys.find(({ passkey_id }) => equalBytes(passkey_id, passkey.id))!.device;
  const copy = await server.sealedCopy(id);
  const { model, points, pkcs8 } = await unseal(passkey.secret, { account, id }, copy);
  const signingKey = await unreadableKey(pkcs8);
  pkcs8.fill(0);
  return { id, account, model, points, signingKey, counter: 0, heldAt: [server.address] };
}
