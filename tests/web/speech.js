// For test_node.py: runs the browser's speech collector on files of float32 samples.
import { readFileSync, writeFileSync } from "node:fs";
import { detectorFrom } from "../../web/src/audio/detector.ts";
import { SpeechCollector } from "../../web/src/audio/speech.ts";

async function heard(detect, path) {
  const samples = new Float32Array(new Uint8Array(readFileSync(path)).buffer);
  const collector = new SpeechCollector(detect);
  for (let at = 0; at < samples.length; at += 7001) {
    await collector.add(samples.subarray(at, at + 7001));
  }
  try {
    const speech = collector.speech(1.5);
    writeFileSync(path, speech.samples);
    return speech.seconds;
  } catch (error) {
    return error.reason ?? String(error);
  }
}

const [graph, ...paths] = process.argv.slice(2);
detectorFrom(readFileSync(graph)).then(async (detect) => {
  const results = [];
  for (const path of paths) results.push(await heard(detect, path));
  console.log(JSON.stringify(results));
});
