import { joined } from "../audio/arrays.js";
import { Resampler } from "../audio/resampler.js";
import { VoxveilError } from "../errors.js";
import type { Microphone } from "../messages.js";

const [LEAST_SECONDS, MOST_SECONDS] = [0.1, 1];
const STALL_MILLISECONDS = 10_000;

/** A microphone's samples at 16 kHz. Blocks grow when samples queue, so that a reader catches up. */
export async function* blocks({ port, rate }: Microphone, signal: AbortSignal) {
  const resampler = new Resampler(rate);
  const arrived: Float32Array[] = [];
  const enough = () => arrived.length * (arrived[0]?.length ?? 0) >= LEAST_SECONDS * rate;
  let wake = () => {};
  port.onmessage = ({ data }: MessageEvent<Float32Array>) => {
    arrived.push(data);
    if (enough()) wake();
  };
  signal.addEventListener("abort", () => wake());
  try {
    while (true) {
      signal.throwIfAborted();
      await new Promise<void>((resolve) => {
        const watchdog = setTimeout(resolve, STALL_MILLISECONDS);
        wake = () => {
          wake = () => {};
          clearTimeout(watchdog);
          setTimeout(resolve); // lets the rest of the port's queue arrive first
        };
        if (enough()) wake();
      });
      signal.throwIfAborted();
      if (!arrived[0]) throw new VoxveilError("microphone", "It sends no samples.");
      const most = Math.ceil((MOST_SECONDS * rate) / arrived[0].length);
      yield resampler.convert(joined(arrived.splice(0, most)));
    }
  } finally {
    port.close();
  }
}
