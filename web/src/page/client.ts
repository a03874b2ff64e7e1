/** The page's part of a login: the microphone, the digits and passkeys. The worker does the rest. */

import { asProblem, VoxveilError } from "../errors.js";
import type { Action, FromWorker, Questions, Result, Task, ToWorker } from "../messages.js";
import { openMicrophone } from "./microphone.js";
import { jobFor, type Options } from "./options.js";
import { newPasskey, usePasskey } from "./passkeys.js";
import { workerIn } from "./workers.js";

/** Enrols this browser, and resolves with its device id. */
export const enroll = async (options: Options): Promise<string> =>
  (await run("enroll", options)).value;

/** Resolves with the server's token if the voice is accepted. Every other outcome is thrown. */
export const verify = async (options: Options): Promise<string> =>
  (await run("verify", options)).value;

/** Downloads the models into the browser's cache, so that a later login need not wait. */
export async function preload(
  options: Pick<Options, "assets" | "signal" | "onStatus"> = {},
): Promise<void> {
  await converse({ action: "preload" }, options, new AbortController());
}

let current: AbortSignal | undefined;

export async function run(action: Action, options: Options): Promise<Result> {
  const job = jobFor(action, options);
  if (current && !current.aborted) throw new VoxveilError("busy");
  const end = new AbortController();
  current = end.signal;
  const { value, ...outcome } = await converse(job, options, end);
  // Asks the browser not to evict the credential. It may decline.
  if (action === "enroll") navigator.storage.persist().catch(() => undefined);
  options.onStatus?.({ step: "done", ...outcome });
  return { value, ...outcome };
}

/** Carries a task through. Whatever ends it aborts `end` at once, and the worker catches up. */
function converse(task: Task, options: Partial<Options>, end: AbortController): Promise<Result> {
  const { signal } = end;
  const fail = (why: unknown) => end.abort(why);
  const { port1: port, port2 } = new MessageChannel();
  const send = (message: ToWorker, ...ports: MessagePort[]) => port.postMessage(message, ports);
  let recording: AbortController | undefined;

  return new Promise<Result>((resolve, reject) => {
    options.signal?.throwIfAborted();
    options.signal?.addEventListener("abort", () => fail(options.signal?.reason), { signal });
    signal.addEventListener("abort", () => {
      recording?.abort();
      send({ type: "cancel" });
      reject(signal.reason);
    });
    const { worker, script, failure } = workerIn(options.assets);
    failure.catch(fail);

    const questions: Questions = {
      microphone() {
        const level = (decibels: number) => options.onLevel?.(decibels);
        recording = new AbortController();
        return openMicrophone(script, recording.signal, { level, lost: fail });
      },
      prompt: async (prompt) => void (await options.onPrompt?.(prompt)),
      newPasskey: (user) => newPasskey(user, signal),
      passkey: (ids) => usePasskey(ids, signal),
    };

    async function handle(message: FromWorker): Promise<void> {
      if (message.type === "done") return resolve(message.result);
      if (message.type === "failed") {
        throw new VoxveilError(message.problem.code, message.problem.detail, message.problem);
      }
      if (message.type === "status") {
        if (message.status.step !== "listening") recording?.abort();
        return options.onStatus?.(message.status);
      }
      const answer = await questions[message.name](message.about as never);
      send({ type: "answer", answer }, ...(answer && "port" in answer ? [answer.port] : []));
    }

    port.onmessage = ({ data }: MessageEvent<FromWorker>) => {
      if (signal.aborted) return;
      handle(data).catch((cause) => {
        const { code, detail } = asProblem(cause);
        fail(cause instanceof VoxveilError ? cause : new VoxveilError(code, detail, { cause }));
      });
    };
    worker.postMessage(task, [port2]);
  }).finally(() => end.abort());
}
