import type { FromWorker, Questions, Status, ToWorker } from "../messages.js";

/** The page, as one task sees it. */
export class Page {
  readonly #port: MessagePort;
  readonly #end = new AbortController();
  readonly signal = this.#end.signal;
  #onAnswer: ((answer: never) => void) | undefined;
  /** The last step reported. The microphone is on only while that is `listening`. */
  step: Status["step"] | undefined;

  constructor(port: MessagePort) {
    this.#port = port;
    port.onmessage = ({ data }: MessageEvent<ToWorker>) => {
      if (data.type === "answer") return this.#onAnswer?.(data.answer as never);
      this.#end.abort();
      port.close();
    };
  }

  /** Ends the task, from outside its own line of work. */
  readonly fail = (error: unknown) => this.#end.abort(error);

  send(message: FromWorker): void {
    this.#port.postMessage(message);
  }

  report(status: Status): void {
    this.step = status.step;
    this.send({ type: "status", status });
  }

  ask<Name extends keyof Questions>(name: Name, ...[about]: Parameters<Questions[Name]>) {
    return new Promise<Awaited<ReturnType<Questions[Name]>>>((resolve, reject) => {
      this.signal.throwIfAborted();
      this.signal.addEventListener("abort", () => reject(this.signal.reason));
      this.#onAnswer = resolve;
      this.send({ type: "question", name, about });
    });
  }
}
