// For test_node.py: after how many blocks the browser ends each recording.
import { readFileSync } from "node:fs";
import { detectorFrom } from "../../web/src/audio/detector.ts";
import { Endpointer } from "../../web/src/audio/endpoint.ts";

const [graph, block, ...paths] = process.argv.slice(2);
detectorFrom(readFileSync(graph)).then(async (detect) => {
  for (const path of paths) {
    const samples = new Float32Array(new Uint8Array(readFileSync(path)).buffer);
    const endpointer = new Endpointer(detect, 4, 1.5);
    let at = 0;
    while (at < samples.length && !(await endpointer.add(samples.subarray(at, (at += +block)))));
    console.log(at / block);
  }
});
