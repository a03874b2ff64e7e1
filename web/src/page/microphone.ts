import { VoxveilError } from "../errors.js";
import type { Microphone } from "../messages.js";

// Processing meant for calls changes a voice differently on every device.
const RAW = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };

const START_MILLISECONDS = 3000;

const REFUSALS: Record<string, string> = {
  NotAllowedError: "microphone_refused",
  NotFoundError: "microphone_missing",
};

export interface Listeners {
  level(decibels: number): void;
  lost(error: VoxveilError): void;
}

/** Records until `stop` is aborted. The samples arrive at the returned port. */
export async function openMicrophone(
  assets: URL,
  stop: AbortSignal,
  listeners: Listeners,
): Promise<Microphone> {
  // This comes first, so that nothing said once the microphone is on is lost.
  const context = new AudioContext();
  stop.addEventListener("abort", () => void context.close());
  const script = new URL("recorder.js", assets);
  await context.audioWorklet.addModule(script).catch((error) => {
    throw new VoxveilError("model_unavailable", `Cannot load ${script} (${error}).`);
  });
  void context.resume();
  stop.throwIfAborted();

  const stream = await navigator.mediaDevices.getUserMedia({ audio: RAW }).catch((error: Error) => {
    throw new VoxveilError(REFUSALS[error.name] ?? "microphone", String(error));
  });
  const close = () => stream.getTracks().forEach((track) => track.stop());
  // The visitor may have cancelled while the browser was asking for permission.
  if (stop.aborted) close();
  stop.throwIfAborted();
  stop.addEventListener("abort", close);
  for (const track of stream.getTracks()) {
    track.onended = () => listeners.lost(new VoxveilError("microphone", "Its track has ended."));
  }

  const mono = { channelCount: 1, channelCountMode: "explicit" } as const;
  const recorder = new AudioWorkletNode(context, "voxveil-recorder", mono);
  const { port1, port2 } = new MessageChannel();
  recorder.port.postMessage(null, [port1]);
  recorder.port.onmessage = ({ data }) => stop.aborted || listeners.level(data);
  // The recorder's output is silent, but some browsers run only nodes that reach the speakers.
  context.createMediaStreamSource(stream).connect(recorder).connect(context.destination);
  // Some devices take seconds to start, and the visitor must not be told to speak before that.
  await new Promise((resolve) => {
    recorder.port.addEventListener("message", resolve, { once: true });
    setTimeout(resolve, START_MILLISECONDS);
  });
  return { port: port2, rate: context.sampleRate };
}
