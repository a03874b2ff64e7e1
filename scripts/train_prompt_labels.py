"""Transcribe some of `background` with Moonshine tiny, for `train_prompt.py`.

    python scripts/train_prompt_labels.py SPEECH MOONSHINE LABELS.tsv

MOONSHINE is a copy of the Hugging Face repository onnx-community/moonshine-tiny-ONNX. Only its
quantised encoder, its quantised merged decoder and `tokenizer.json` are read.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime

from voxveil.audio.decode import blocks

CLIPS, CLIPS_PER_SPEAKER = 500, 4
START, END, MAX_TOKENS = 1, 2, 80
HEADS, HEAD_WIDTH = 8, 36


class Recogniser:
    def __init__(self, folder):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.encoder, self.decoder = (
            onnxruntime.InferenceSession(folder / f"onnx/{name}_quantized.onnx", options)
            for name in ("encoder_model", "decoder_model_merged")
        )
        vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
        self.pieces = {number: piece for piece, number in vocabulary.items()}

    def __call__(self, samples):
        (states,) = self.encoder.run(None, {"input_values": samples[None]})
        names = [given.name for given in self.decoder.get_inputs() if "past" in given.name]
        past = dict.fromkeys(names, np.zeros((1, HEADS, 0, HEAD_WIDTH), np.float32))
        tokens = [START]
        while tokens[-1] != END and len(tokens) < MAX_TOKENS:
            cached = len(tokens) > 1
            feed = {"input_ids": [tokens[-1:]], "use_cache_branch": [cached], **past}
            logits, *present = self.decoder.run(None, feed | {"encoder_hidden_states": states})
            for name, value in zip(names, present, strict=True):
                if not cached or "decoder" in name:
                    past[name] = value
            tokens.append(int(logits[0, -1].argmax()))
        return "".join(self.pieces.get(token, "") for token in tokens[1:-1]).replace("▁", " ")


def main(speech, moonshine, out):
    recognise = Recogniser(moonshine)
    speakers = sorted((speech / "background").iterdir())
    clips = [clip for folder in speakers for clip in sorted(folder.iterdir())[:CLIPS_PER_SPEAKER]]
    with out.open("w", encoding="utf-8") as labels:
        for clip in clips[:CLIPS]:
            text = recognise(np.concatenate(list(blocks(clip))))
            print(clip.relative_to(speech), text.strip(), sep="\t", file=labels)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
