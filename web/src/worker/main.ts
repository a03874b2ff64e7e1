/** The worker: everything that touches audio, embeddings or keys. It runs one job at a time. */

import { asProblem } from "../errors.js";
import type { Result, Task } from "../messages.js";
import { enroll } from "./enroll.js";
import { preload } from "./loading.js";
import { Page } from "./page.js";
import { verify } from "./verify.js";

// A job that follows a cancelled one waits here while that one winds down.
let queue: Promise<unknown> = Promise.resolve();

onmessage = ({ data: task, ports: [port] }: MessageEvent<Task>) => {
  const page = new Page(port!);
  const report = (work: Promise<Result>) =>
    work.then(
      (result) => page.send({ type: "done", result }),
      (error) => page.send({ type: "failed", problem: asProblem(page.signal.reason ?? error) }),
    );
  if (task.action === "preload") void report(preload(page).then(() => ({ value: "" })));
  else queue = queue.then(() => report({ enroll, verify }[task.action](task, page)));
};
