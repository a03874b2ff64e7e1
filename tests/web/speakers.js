// For test_node.py: the enrolment's check, with a network that looks each piece up by its start.
import { readFileSync } from "node:fs";
import { env, InferenceSession } from "onnxruntime-web/wasm";
import { Model } from "../../web/src/worker/model.ts";

env.wasm.numThreads = 1;
const [graph, cases] = process.argv.slice(2).map((path) => readFileSync(path));
InferenceSession.create(graph).then(async (backend) => {
  for (const { length, embeddings } of JSON.parse(cases)) {
    const run = async ({ samples }) => ({
      embedding: { data: Float32Array.from(embeddings[samples.data[0]]) },
    });
    const ramp = new Float32Array(length).map((_, at) => at);
    const refusal = await new Model({ run }, backend).requireOneSpeaker(ramp).catch((why) => why);
    console.log(refusal ? (refusal.reason ?? refusal) : "one");
  }
});
