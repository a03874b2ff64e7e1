"""The prompt's encoder, and readings of digits."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from support.environment import require
from support.signals import decoded
from voxveil.errors import ModelUnavailableError
from voxveil.models import hub


@pytest.fixture(scope="session")
def prompt_models(_private_machine):
    """Downloads the encoder for real, into the tests' cache, where child processes find it too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(os.environ, "HF_HUB_OFFLINE")
        try:
            return hub.fetch(hub.PROMPT_ENCODER).parent
        except ModelUnavailableError as error:
            require(False, f"the prompt's encoder. {error}")


def synthesised(text, voice="en-us"):
    require(shutil.which("espeak-ng"), "espeak-ng")
    return decoded(subprocess.check_output(["espeak-ng", "-v", voice, "--stdout", " ".join(text)]))


def spoken(speech_folder, digits, speaker="jackson", pause=0.15):
    """A real person's digits, which the classifier was not trained on."""
    folder = speech_folder / "digits" / speaker
    words = [
        decoded(folder / f"{digit}_{speaker}_{take}.flac") for take, digit in enumerate(digits)
    ]
    joined = np.concatenate([np.pad(word / word.std(), (0, int(pause * 16000))) for word in words])
    # No microphone gives digital silence between words.
    return np.float32(0.05 * joined + np.random.default_rng(0).normal(0, 2e-4, len(joined)))
