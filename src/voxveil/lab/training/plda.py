"""Training a PLDA for the embeddings of another model, such as a neural one."""

import numpy as np

from voxveil._util.progress import Progress, no_progress
from voxveil.errors import ModelError
from voxveil.lab.training.augment import unseen_channels
from voxveil.lab.training.clips import Corpus, Speakers, Views
from voxveil.lab.training.held_out import HeldOutTrials
from voxveil.lab.training.settings import Settings, Trained
from voxveil.models.contract import SpeakerModel
from voxveil.models.plda import Plda, plda_front_end

_MIN_MINUTES = 2
# Fewer than for the other models, because a network hears far more slowly.
_VIEWS, _CHANNELS = 2000, 4


def train_plda(
    speakers: Speakers,
    settings: Settings,
    *,
    model: SpeakerModel,
    augment: bool = True,
    progress: Progress = no_progress,
) -> Trained:
    """The file holds the PLDA alone, and names the model that it is for."""
    if model.card.kind != "embedding":
        raise ModelError(f"PLDA needs embeddings, and {model.card.name} gives frames.")
    rng = np.random.default_rng(settings.seed)
    corpus = Corpus.survey(speakers, _MIN_MINUTES, rng, progress)
    embeddings, voices = [], []
    for voice, batch in Views(corpus, _VIEWS, augment).read(rng, progress, "Embedding"):
        embeddings += [model.probe(view) for view in batch]
        voices += [voice] * len(batch)
    channels = unseen_channels(_CHANNELS if augment else 0, rng)
    trials = HeldOutTrials.collect(model, corpus.held_out, channels, rng, progress)
    plda, measures = trials.calibrated_plda(Plda.fit(np.array(embeddings), voices), settings.far)
    front_end = plda_front_end(model.card)
    file = settings.model_file(
        "embedding", front_end, plda.dimension, plda.arrays(), plda.threshold, measures
    )
    return Trained(file, corpus.unusable)
