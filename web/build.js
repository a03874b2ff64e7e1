// Builds everything that a site must serve into one folder: dist/assets, or the one named.
import { createHash } from "node:crypto";
import { copyFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const here = (...parts) => join(import.meta.dirname, ...parts);
const runtime = (name) => here("node_modules/onnxruntime-web/dist", name);

const out = resolve(process.argv[2] ?? here("dist/assets"));
if (!process.argv[2]) await rm(here("dist"), { recursive: true, force: true });

const files = {
  RUNTIME_FILE: ["onnxruntime.wasm", runtime("ort-wasm-simd-threaded.wasm")],
  DETECTOR_FILE: ["detector.onnx", here("../src/voxveil/audio/detector.onnx")],
};
const define = {};
await mkdir(out, { recursive: true });
for (const [name, [file, source]] of Object.entries(files)) {
  const data = await readFile(source);
  const sha256 = createHash("sha256").update(data).digest("hex");
  define[name] = JSON.stringify({ file, sha256, bytes: data.length });
  await writeFile(join(out, file), data);
  await writeFile(join(out, `${file}.gz`), gzipSync(data));
}

await build({
  absWorkingDir: here(),
  entryPoints: {
    voxveil: "src/index.ts",
    worker: "src/worker/main.ts",
    recorder: "src/audio/recorder.ts",
  },
  outdir: out,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  // The runtime starts its threads from its own URL, so it must stay a file of its own.
  alias: { "onnxruntime-web/wasm": "./onnxruntime.js" },
  external: ["./onnxruntime.js"],
  define,
});
// Some web servers do not know that .mjs is JavaScript.
await copyFile(runtime("ort.wasm.bundle.min.mjs"), join(out, "onnxruntime.js"));

const licences = [
  ["Voxveil", "../LICENSE"],
  ["The data behind detector.onnx and the exported models", "../NOTICE"],
  ["@noble/curves, in worker.js", "node_modules/@noble/curves/LICENSE"],
  ["@noble/hashes, in worker.js", "node_modules/@noble/hashes/LICENSE"],
];
const notices = await Promise.all(
  licences.map(async ([name, path]) => `${name}\n\n${await readFile(here(path), "utf8")}`),
);
// Its package has no licence file. The terms are those of the notice before.
const terms = notices.at(-1).slice(notices.at(-1).indexOf("Permission is hereby granted"));
notices.push(`ONNX Runtime, in onnxruntime.*\n\nCopyright (c) Microsoft Corporation\n\n${terms}`);
await writeFile(join(out, "LICENSES.txt"), notices.join("\n\n"));
