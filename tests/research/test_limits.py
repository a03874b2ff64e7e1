"""The research schemes and the trained models, at their limits and past them."""

import subprocess
import sys

import numpy as np
import pytest

from support.caps import capped
from support.environment import ROOT
from support.fmpm import small_model
from support.mixtures import made_up_gmm
from voxveil.errors import InvalidInputError, ModelError
from voxveil.modelfile import ModelFile
from voxveil.research.fmpm_caes.classifiers import read_classifier
from voxveil.research.fmpm_caes.optimisers import Budget


@pytest.mark.parametrize("scheme", ["masked-gmm", "masked-gmm-spoc", "caes", "agree"])
def test_the_largest_messages_fit_in_a_small_machine(scheme, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    command = [sys.executable, "-m", "support.largest", scheme]
    caps = capped(megabytes=1200, cpu_seconds=120)
    subprocess.run(command, cwd=ROOT / "tests", preexec_fn=caps, check=True)


def test_a_model_past_the_limits_is_refused():
    with pytest.raises(ModelError, match="at most 512 components"):
        made_up_gmm(513)
    file = small_model("gmm").file
    with pytest.raises(ModelError, match="more than 96 columns"):
        read_classifier(ModelFile(file.card.model_copy(update={"dimension": 97}), file.arrays))
    for change in ({"steps": np.array(10_001.0)}, {"widths": np.array([257.0])}):
        with pytest.raises(ModelError, match="out of range"):
            small_model("dnn", **change)


def test_a_budget_past_the_limits_is_refused():
    Budget(1000, 300)
    for budget, limit in (((1001, 300), "1,000"), ((1000, 306), "300")):
        with pytest.raises(InvalidInputError, match=limit):
            Budget(*budget)
