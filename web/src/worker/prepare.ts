/** How an enrolment and a login both begin. Whatever can be refused is, before the download. */

import { setupError, VoxveilError } from "../errors.js";
import type { Job } from "../messages.js";
import { credentialsOf } from "./credentials.js";
import { requireWebAssembly } from "./loading.js";
import { fetchManifest, type Manifest } from "./manifest.js";
import type { Page } from "./page.js";
import { Server, type TicketDetails } from "./server.js";

export interface Prepared {
  server: Server;
  details: TicketDetails;
  account: string;
  manifest: Manifest;
}

export async function prepare(job: Job, page: Page): Promise<Prepared> {
  page.report({ step: "preparing" });
  const server = new Server(job.server, job.ticket, page.signal);
  const [details, manifest] = await Promise.all([
    server.describe(),
    fetchManifest(page.signal),
    requireWebAssembly(),
  ]);
  if (job.user !== undefined && job.user !== details.user) {
    throw new VoxveilError("wrong_user", "The ticket is for another user than `user`.");
  }
  if (details.purpose !== job.action) {
    throw setupError("invalid_input", `The ticket is to ${details.purpose}, not to ${job.action}.`);
  }
  if (!details.models.some((card) => `${card.weights}/${card.front_end}` === manifest.identity)) {
    throw setupError("not_allowed", `The server does not accept the model ${manifest.identity}.`);
  }
  const account = JSON.stringify([server.name, details.application_id, details.user]);
  return { server, details, account, manifest };
}

/** This browser's credentials that the server still honours. */
export async function honoured(account: string, { devices }: TicketDetails) {
  return (await credentialsOf(account)).filter(({ id }) => devices.includes(id));
}
