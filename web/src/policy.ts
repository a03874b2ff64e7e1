/** A fetch that a Content-Security-Policy stops fails like any other. Only this event tells. */

// The event comes a few milliseconds after the failure.
const WAIT_MILLISECONDS = 200;

const violations: SecurityPolicyViolationEvent[] = [];
globalThis.addEventListener?.("securitypolicyviolation", (event) => {
  if (event.disposition === "enforce") violations.push(event);
});

/** The directive that has blocked something at this URL's origin, in this thread. */
export async function blockingDirective(url: string | URL): Promise<string | undefined> {
  await new Promise((resolve) => setTimeout(resolve, WAIT_MILLISECONDS));
  const { origin } = new URL(url);
  return violations.findLast(({ blockedURI }) => `${blockedURI}/`.startsWith(`${origin}/`))
    ?.effectiveDirective;
}
