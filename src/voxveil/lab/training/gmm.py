"""Training a GMM-UBM model."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil.audio.speech import Speech
from voxveil.errors import InvalidInputError
from voxveil.lab.training.augment import cohort_channel, unseen_channels
from voxveil.lab.training.clips import Corpus, Speakers, Views, Voice
from voxveil.lab.training.held_out import LOWEST_LIKELIHOOD_RATIO, HeldOutTrials
from voxveil.lab.training.settings import Settings, Trained, check_size
from voxveil.models.channel_penalty import ChannelPenalty
from voxveil.models.gmm import MAX_COMPONENTS, fit_gmm
from voxveil.models.gmm_cohort import Cohort, Statistics
from voxveil.models.gmm_ubm import FRONT_END, WIDTH, Enrollment, GmmUbm, centred_cepstra
from voxveil.models.parameters import gmm_arrays

COMPONENTS = 64
_VIEWS, _COHORT_VIEWS = 3000, 7500
_FRAMES = 300_000
_USUAL_CLIPS = 300
_CHANNELS = 10


def train_gmm(
    speakers: Speakers,
    settings: Settings,
    *,
    components: int = COMPONENTS,
    full: bool = False,
    enrolment: Enrollment = "map",
    augment: bool = False,
    progress: Progress = no_progress,
) -> Trained:
    """Fit the UBM and, for MAP, its cohort. The threshold holds for that way of enrolling."""
    check_size(components, "The number of components", MAX_COMPONENTS)
    if enrolment not in ("map", "em"):
        raise InvalidInputError(f"Enrolment is by map or em, not {enrolment!r}.")
    rng = np.random.default_rng(settings.seed)
    corpus = Corpus.survey(speakers, max(1, components / 32) * (3 if full else 1), rng, progress)
    views = Views(corpus, _VIEWS, augment)
    (frames,) = sample_frames(views, lambda speech: [centred_cepstra(speech)], rng, progress)
    scale = frames.std(axis=0)
    ubm = fit_gmm(frames / scale, components, full=full, seed=settings.seed, progress=progress)
    arrays = gmm_arrays(ubm) | {"scale": scale, "enrol_by_em": np.array(float(enrolment == "em"))}

    model = GmmUbm(settings.model_file("gmm", FRONT_END, WIDTH, arrays))
    penalty = _usual_speech(model, corpus.training)
    if enrolment == "map":
        arrays |= _cohort(model, corpus, rng, progress).arrays()
        model = GmmUbm(settings.model_file("gmm", FRONT_END, WIDTH, arrays))
    channels = unseen_channels(_CHANNELS, rng)
    trials = HeldOutTrials.collect(model, corpus.held_out, channels, rng, progress, penalty)
    penalty, threshold, measures = trials.calibrated_penalty(
        model.score, penalty, settings.far, LOWEST_LIKELIHOOD_RATIO
    )
    arrays |= penalty.arrays()
    file = settings.model_file("gmm", FRONT_END, WIDTH, arrays, threshold, measures)
    return Trained(file, corpus.unusable)


def _usual_speech(model: GmmUbm, voices: Sequence[Voice]) -> ChannelPenalty:
    each = max(1, _USUAL_CLIPS // len(voices))
    clips = (clip for voice in voices[:_USUAL_CLIPS] for clip in voice.read(each))
    return ChannelPenalty.fit([model.probe(clip) for clip in clips])


def _cohort(model: GmmUbm, corpus: Corpus, rng: np.random.Generator, progress: Progress) -> Cohort:
    limit = _COHORT_VIEWS * COMPONENTS // max(len(model.ubm.weights), COMPONENTS)
    views = Views(corpus, limit, augment=True, speeds=[1], channel=cohort_channel)
    speakers = []

    def probes() -> Iterator[Floats]:
        for speaker, batch in views.read(rng, progress, "Collecting the cohort"):
            speakers.extend([speaker] * len(batch))
            yield from map(model.probe, batch)

    return Cohort.fit(model.ubm, Statistics.of(model.ubm, probes()), np.array(speakers))


def sample_frames(
    views: Views,
    streams: Callable[[Speech], Sequence[Floats]],
    rng: np.random.Generator,
    progress: Progress,
) -> list[Floats]:
    """A bounded number of frames of each stream, drawn evenly from the views."""
    each = _FRAMES // len(views)
    samples = [
        [rng.permutation(frames)[:each].copy() for frames in streams(view)]
        for _, batch in views.read(rng, progress, "Sampling frames")
        for view in batch
    ]
    return [np.concatenate(stream) for stream in zip(*samples, strict=True)]
