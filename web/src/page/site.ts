/** The element's two calls to the site's own code, neither of which may hang it. */

import { VoxveilError } from "../errors.js";

const TIMEOUT_MILLISECONDS = 20_000;

export type GetTicket = (signal: AbortSignal) => Promise<string | Response> | string;
export type SendToken = (token: string, signal: AbortSignal) => unknown;

export async function ticketFrom(getTicket: GetTicket, cancel: AbortSignal): Promise<string> {
  try {
    return await patiently(cancel, async (signal) => {
      const reply = await getTicket(signal);
      return reply instanceof Response ? successful(reply).text() : reply;
    });
  } catch (cause) {
    const detail = `getTicket failed with ${cause}`;
    throw new VoxveilError("unavailable", detail, { reason: "no_ticket", cause });
  }
}

export async function deliver(sendToken: SendToken, token: string, cancel: AbortSignal) {
  try {
    await patiently(cancel, async (signal) => {
      const reply = await sendToken(token, signal);
      if (reply instanceof Response) successful(reply);
      if (reply === false) throw new Error("It returned false.");
    });
  } catch (cause) {
    // These are what `fetch` throws when it gets no answer.
    const cut = cause instanceof TypeError || cause instanceof DOMException;
    const code = cut ? "site_unreachable" : "site_refused";
    throw new VoxveilError(code, `sendToken failed with ${cause}`, { cause });
  }
}

function successful(response: Response): Response {
  if (!response.ok) throw new Error(`${response.url} answers ${response.status}.`);
  return response;
}

function patiently<Value>(cancel: AbortSignal, call: (signal: AbortSignal) => Promise<Value>) {
  const end = new AbortController();
  const timeout = new DOMException("No answer came in time.", "TimeoutError");
  const timer = setTimeout(() => end.abort(timeout), TIMEOUT_MILLISECONDS);
  cancel.addEventListener("abort", () => end.abort(cancel.reason));
  return new Promise<Value>((resolve, reject) => {
    end.signal.addEventListener("abort", () => reject(end.signal.reason));
    call(end.signal).then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}
