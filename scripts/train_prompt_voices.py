"""Single digits from speech synthesisers, for `train_prompt.py`. Real ones are scarce."""

import json
import subprocess
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from voxveil.audio.decode import blocks
from voxveil.audio.runtime import inference_session

FLITE_VOICES, FLITE_TAKES = ("awb", "rms", "slt", "kal16"), 4
PIPER_TAKES = {"en_US-ljspeech-medium": 12, "en_US-john-medium": 18, "en_GB-cori-high": 6}
ACCENTED = {
    "zero": "zˈiəɹoʊ zˈiːɹoʊ zˈɪɹəʊ zˈɛɹoʊ sˈiːɹoʊ zˈiːɹɔː",
    "one": "wˈʌn wˈɒn wˈɑːn",
    "two": "tˈuː tˈuː tˈʊ",
    "three": "θɹˈiː θɹˈiː sɹˈiː tɹˈiː fɹˈiː θɾˈiː",
    "four": "fˈɔːɹ fˈɔː",
    "five": "fˈaɪv fˈaɪv fˈaɪf",
    "six": "sˈɪks sˈɪks sˈiks",
    "seven": "sˈɛvən sˈɛvn̩ sˈɛvɪn sˈɛvɛn sˈɛwən sˈævən",
    "eight": "ˈeɪt ˈeɪt ˈeɪʔ",
    "nine": "nˈaɪn",
    "oh": "ˈoʊ ˈəʊ",
}
"""Native and common foreign ways to say each word, in Piper's phonetic alphabet."""


def flite_words(rng, word):
    for voice in FLITE_VOICES * FLITE_TAKES:
        stretch, text = rng.uniform(0.7, 1.3), word + rng.choice([".", "?"])
        options = f"-voice {voice} --setf duration_stretch={stretch} -o /dev/stdout -t {text}"
        yield np.concatenate(list(blocks(subprocess.check_output(["flite", *options.split()]))))


class Piper:
    def __init__(self, voice):
        file = f"en/{voice.replace('-', '/')}/{voice}.onnx"
        model, config = (
            Path(hf_hub_download("rhasspy/piper-voices", file + end)) for end in ("", ".json")
        )
        self.session = inference_session(model.read_bytes(), threads=1)
        self.config, self.takes = json.loads(config.read_bytes()), PIPER_TAKES[voice]

    def words(self, rng, word):
        for sounds in np.resize(ACCENTED[word].split(), self.takes):
            text = "_".join(f"^{sounds}{rng.choice(list('.,?!'))}$")
            numbers = [self.config["phoneme_id_map"][symbol][0] for symbol in text]
            feed = {
                "input": np.array([numbers]),
                "input_lengths": np.array([len(numbers)]),
                "scales": np.float32([0.667, rng.uniform(0.8, 1.4), 0.8]),
            }
            samples = self.session.run(None, feed)[0].ravel()
            yield np.concatenate(list(blocks((samples, self.config["audio"]["sample_rate"]))))


def synthesised_words(rng):
    """For each synthesiser, several takes of each word."""
    voices = [Piper(voice) for voice in PIPER_TAKES]
    return {
        "flite": [list(flite_words(rng, word)) for word in ACCENTED],
        "piper": [[t for voice in voices for t in voice.words(rng, word)] for word in ACCENTED],
    }
