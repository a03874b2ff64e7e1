"""Training an FMPM model: a search for its design, the training itself, and its threshold."""

from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import get_args

import numpy as np

from voxveil._util.progress import Progress, no_progress
from voxveil.errors import InvalidInputError
from voxveil.lab.training.augment import unseen_channels
from voxveil.lab.training.clips import Speakers
from voxveil.lab.training.held_out import (
    LOWEST_LIKELIHOOD_RATIO,
    TEST_CLIPS,
    HeldOutTrials,
)
from voxveil.lab.training.settings import Settings, Trained
from voxveil.lab.trials import ENROLLMENT_CLIPS
from voxveil.models.channel_penalty import ChannelPenalty
from voxveil.research.fmpm_caes.classifiers import FRONT_END, DnnClassifier
from voxveil.research.fmpm_caes.cohort import NetworkCohort
from voxveil.research.fmpm_caes.dnn import Loss
from voxveil.research.fmpm_caes.model import FmpmModel
from voxveil.research.fmpm_caes.optimisers import OPTIMISERS, Budget
from voxveil.research.fmpm_caes.training.checkpoint import resuming
from voxveil.research.fmpm_caes.training.design import ClassifierKind
from voxveil.research.fmpm_caes.training.fitting import Fitter
from voxveil.research.fmpm_caes.training.recordings import Recordings
from voxveil.research.fmpm_caes.training.search import Found, Search
from voxveil.research.fmpm_caes.training.split import Limits, SpeakerSplit
from voxveil.research.fmpm_caes.training.watermark import read_watermark

_CHANNELS, _SIMULATED = 5, 250
_USUAL_FRAMES = 600  # of each recording
# A network's scores have no landmark: even its own speaker often scores below zero on another day.
_LOWEST_THRESHOLD = {"gmm": LOWEST_LIKELIHOOD_RATIO, "dnn": -np.inf}


@dataclass(frozen=True)
class Recipe:
    optimiser: str = "eeho"
    classifier: ClassifierKind = "dnn"
    loss: Loss = "cross-entropy"
    budget: Budget = field(default_factory=Budget)

    def __post_init__(self) -> None:
        for what, value, choices in (
            ("an optimiser", self.optimiser, tuple(OPTIMISERS)),
            ("a classifier", self.classifier, get_args(ClassifierKind)),
            ("a loss", self.loss, get_args(Loss)),
        ):
            if value not in choices:
                raise InvalidInputError(
                    f"{value!r} is not {what}. Choose from: {', '.join(choices)}."
                )


@dataclass(frozen=True)
class Searched(Trained):
    found: Found


def train_fmpm(
    speakers: Speakers,
    settings: Settings,
    recipe: Recipe,
    *,
    watermark: Path | None = None,
    checkpoint: Path | None = None,
    progress: Progress = no_progress,
) -> Searched:
    """Search, train and calibrate. Given the same `checkpoint`, a stopped search goes on."""
    marks = {} if watermark is None else {"watermark": read_watermark(watermark)}
    recordings, seed = Recordings(speakers, progress), settings.seed
    with resuming(checkpoint) as results:
        split = SpeakerSplit.of(recordings, Limits())
        held_out = recordings.voices(split.held_out, ENROLLMENT_CLIPS, TEST_CLIPS)
        search = Search(Fitter(split), results, recipe.optimiser, recipe.budget, seed, progress)
        found = search.find(recipe.classifier, recipe.loss)
    # The search is over, so its speakers can swell the background, which a small corpus needs.
    people = [*split.background, *split.validation.enrollments]
    usual = list(chain(*people))
    # Strangers who are heard on many channels teach a classifier that a channel is no voice.
    rng = np.random.default_rng(seed)
    elsewhere = recordings.through_channels(usual, min(2 * len(usual), _SIMULATED), rng)
    fitter = Fitter(replace(split, background=[usual, elsewhere]))
    selection, classifier = fitter.train(found.design, seed, found.weights)
    arrays = {**selection.arrays(), **classifier.arrays(), **marks}
    columns = len(selection.columns)
    if isinstance(classifier, DnnClassifier):
        heard = [selection.frames(each) for each in usual + elsewhere]
        # The simulated copies go round the usual recordings in turn.
        voices = np.array([at for at, own in enumerate(people) for _ in own])
        voices = np.append(voices, np.resize(voices, len(elsewhere)))
        arrays |= NetworkCohort.fit(classifier.background, heard, voices).arrays()

    model = FmpmModel(settings.model_file("fmpm", FRONT_END, columns, arrays))
    penalty = ChannelPenalty.fit([selection.frames(each)[:_USUAL_FRAMES] for each in usual])
    channels = unseen_channels(_CHANNELS, rng)
    trials = HeldOutTrials.collect(model, held_out, channels, rng, progress, penalty)
    lowest, normalised = _LOWEST_THRESHOLD[recipe.classifier], NetworkCohort.is_in(arrays)
    penalty, threshold, measures = trials.calibrated_penalty(
        model.score, penalty, settings.far, lowest, normalised=normalised
    )
    arrays |= penalty.arrays()
    file = settings.model_file("fmpm", FRONT_END, columns, arrays, threshold, measures)
    return Searched(file, recordings.unusable, found)
