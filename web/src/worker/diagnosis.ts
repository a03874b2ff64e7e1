/** A browser does not say why a request to another origin failed. A few more requests can. */

import { setupError, VoxveilError } from "../errors.js";
import { blockingDirective } from "../policy.js";

const TIMEOUT_MILLISECONDS = 5000;

export function notVoxveil(url: string, answer: string): VoxveilError {
  return setupError(
    "unavailable",
    `${url} is not a Voxveil server's base URL: it answers with ${answer}. Check \`server\`.`,
  );
}

export async function whyUnreachable(url: string, cancel: AbortSignal): Promise<VoxveilError> {
  const signal = AbortSignal.any([cancel, AbortSignal.timeout(TIMEOUT_MILLISECONDS)]);
  const health = (base: string, mode: RequestMode) =>
    fetch(`${base}/health`, {
      mode,
      credentials: "omit",
      referrerPolicy: "no-referrer",
      signal,
    }).catch(() => undefined);
  const { origin } = new URL(url);
  const [here, atRoot, unread] = await Promise.all([
    health(url, "cors"),
    health(origin, "cors"),
    health(url, "no-cors"),
  ]);
  const mistake = (detail: string) => setupError("unavailable", detail);
  const directive = await blockingDirective(url);
  if (directive) return mistake(`Add ${origin} to the Content-Security-Policy's ${directive}.`);
  if (here?.redirected) return mistake(`${url} redirects to ${here.url}. Check \`server\`.`);
  if (here?.ok) {
    return mistake(
      `${url} does not accept the origin ${location.origin}. ` +
        "Register it with `voxveil keys origins`.",
    );
  }
  if (atRoot?.ok) return mistake(`\`server\` has a path too many. Use ${origin}, not ${url}.`);
  if (unread) {
    return mistake(
      `What answers at ${url} lets this page read nothing. Either it is not a Voxveil server's ` +
        `base URL, or the origin ${location.origin} is not registered with \`voxveil keys origins\`.`,
    );
  }
  return new VoxveilError(
    "unavailable",
    `No Voxveil server answers at ${url}. Check its scheme, host, port and certificate.`,
  );
}
