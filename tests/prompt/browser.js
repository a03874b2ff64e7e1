// For test_decision.py: does the job on standard input with the browser's checker.
import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { env, InferenceSession } from "onnxruntime-web/wasm";
import { detectorFrom } from "../../web/src/audio/detector.ts";
import { Checker } from "../../web/src/prompt/checker.ts";
import { decide, LIMITS } from "../../web/src/prompt/decision.ts";
import { Listener } from "../../web/src/prompt/listener.ts";

const rms = (samples) => Math.sqrt(samples.reduce((sum, x) => sum + x * x, 0) / samples.length);

const job = await json(process.stdin);
const decisions = (job.frames ?? []).map(([digits, costs, overlap]) => {
  const { fault, kept } = decide(digits, Float32Array.from(costs), Float32Array.from(overlap));
  return [fault, kept];
});

const readings = [];
if (job.graph) {
  Object.assign(env.wasm, { wasmBinary: readFileSync(job.runtime), numThreads: 1 });
  const checker = new Checker(await InferenceSession.create(readFileSync(job.graph)));
  const detect = await detectorFrom(readFileSync(job.detector));
  const samples = Float32Array.from(job.samples);
  for (const digits of job.prompts) {
    const listener = new Listener(checker, detect, digits, 1.5);
    let ended = 0;
    while (ended < samples.length && !(await listener.add(samples.subarray(ended, ended + 1600)))) {
      ended += 1600;
    }
    const result = await listener.finish().then(
      ({ samples, seconds }) => ({ seconds, level: rms(samples) }),
      ({ reason, message }) => ({ reason, message }),
    );
    readings.push({ ended, ...result });
  }
}
console.log(JSON.stringify({ limits: LIMITS, decisions, readings }));
