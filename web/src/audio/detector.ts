/** The network that finds speech. Its constants are explained in voxveil/audio/detector.py. */

import { InferenceSession, Tensor } from "onnxruntime-web/wasm";

export const HOP = 320;
export const [BEHIND, AHEAD] = [95, 30];
export const THRESHOLD = 0.5;

/** The probability of speech in each whole hop. It is 0 for digital silence, and only for that. */
export type Detector = (samples: Float32Array) => Promise<Float32Array>;

export async function detectorFrom(graph: Uint8Array): Promise<Detector> {
  const session = await InferenceSession.create(graph);
  return async (samples) => {
    const whole = samples.subarray(0, samples.length - (samples.length % HOP));
    if (!whole.length) return whole;
    const { speech } = await session.run({ samples: new Tensor(whole) });
    return speech!.data as Float32Array;
  };
}
