"""Training an i-vector model, in three passes over the speech with fresh augmentation in each."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil.lab.training.augment import unseen_channels
from voxveil.lab.training.clips import Corpus, Speakers, Views
from voxveil.lab.training.gmm import sample_frames
from voxveil.lab.training.held_out import HeldOutTrials
from voxveil.lab.training.settings import Settings, Trained, check_size
from voxveil.models.gmm import MAX_COMPONENTS, Gmm, fit_gmm
from voxveil.models.ivector import MAX_RANK, Extractor, IvectorModel, joined_ivectors
from voxveil.models.ivector_streams import FRONT_END, STREAMS, stream_frames
from voxveil.models.lda import Discriminants
from voxveil.models.plda import Plda
from voxveil.models.total_variability import TotalVariability, centred_statistics

COMPONENTS, RANK = 128, 120
MAX_DIMENSION = 256
_MIN_MINUTES = 2
_UBM_VIEWS, _VARIABILITY_VIEWS, _LDA_VIEWS = 2000, 10_000, 24_000
_UBM_STEPS, _VARIABILITY_STEPS = 20, 2
_CHANNELS = 20
_SHRINKAGE = 0.3
# The axes that tell speakers apart worst are those that tell channels apart best.
_AXES_KEPT = 0.72
# The leading axes mostly tell men from women. At full length they would let the average of
# either come close to many templates.
_WIDEST_VARIANCE = 3.5
_LOWEST_COSINE, _HIGHEST_COSINE = 0.1, 0.99


def train_ivector(
    speakers: Speakers,
    settings: Settings,
    *,
    components: int | None = None,
    rank: int | None = None,
    augment: bool = True,
    progress: Progress = no_progress,
) -> Trained:
    """Train every stage. The sizes are those of each stream, and by default suit the corpus."""
    for size, what, most in (
        (components, "The number of components", MAX_COMPONENTS),
        (rank, "The rank", MAX_RANK),
    ):
        if size is not None:
            check_size(size, what, most)
    rng = np.random.default_rng(settings.seed)
    minutes = max(_MIN_MINUTES, (components or 0) / 16, (rank or 0) / 16)
    corpus = Corpus.survey(speakers, minutes, rng, progress)
    components = components or int(np.clip(corpus.seconds / 20, 16, COMPONENTS))
    rank = rank or int(np.clip(corpus.seconds / 20, 20, RANK))
    rank = min(rank, components * min(stream.width for stream in STREAMS))

    views = partial(Views, corpus, augment=augment)
    ubms = _fit_ubms(views(_UBM_VIEWS), components, rng, progress)
    most = _VARIABILITY_VIEWS * COMPONENTS // max(components, COMPONENTS)
    extractors = _fit_extractors(views(most), ubms, rank, rng, progress)
    arrays, plda = _fit_scoring(views(_LDA_VIEWS), extractors, rng, progress)
    for extractor in extractors:
        arrays |= extractor.arrays()

    describe = partial(settings.model_file, "embedding", FRONT_END, plda.dimension)
    model = IvectorModel(describe(arrays | plda.arrays()))
    channels = unseen_channels(_CHANNELS if augment else 0, rng)
    trials = HeldOutTrials.collect(model, corpus.held_out, channels, rng, progress)
    mean_voice = trials.mean_voice_score()
    lowest = max(_LOWEST_COSINE, mean_voice + 0.01)
    threshold, measures = trials.calibrate(model.score, settings.far, lowest, _HIGHEST_COSINE)
    plda, plda_measures = trials.calibrated_plda(plda, settings.far)
    measures |= {"mean_voice_score": mean_voice, "plda_eer": plda_measures["eer"]}
    file = describe(arrays | plda.arrays(), threshold, measures)
    return Trained(file, corpus.unusable)


def _fit_ubms(
    views: Views, components: int, rng: np.random.Generator, progress: Progress
) -> list[Gmm]:
    samples = sample_frames(views, lambda speech: stream_frames(speech.samples), rng, progress)
    seed = int(rng.integers(2**32))
    return [
        fit_gmm(frames, components, iterations=_UBM_STEPS, seed=seed, progress=progress)
        for frames in samples
    ]


def _fit_extractors(
    views: Views, ubms: Sequence[Gmm], rank: int, rng: np.random.Generator, progress: Progress
) -> list[Extractor]:
    counts = [np.empty((len(views), len(ubm.weights)), np.float32) for ubm in ubms]
    sums = [np.empty((len(views), *ubm.means.shape), np.float16) for ubm in ubms]
    batches = views.read(rng, progress, "Collecting statistics")
    for row, view in enumerate(view for _, batch in batches for view in batch):
        for at, frames in enumerate(stream_frames(view.samples)):
            counts[at][row], sums[at][row] = centred_statistics(ubms[at], frames)
    return [
        Extractor(
            stream,
            ubm,
            TotalVariability.fit(
                n, f, rank, iterations=_VARIABILITY_STEPS, rng=rng, progress=progress
            ),
        )
        for stream, ubm, n, f in zip(STREAMS, ubms, counts, sums, strict=True)
    ]


def _fit_scoring(
    views: Views, extractors: Sequence[Extractor], rng: np.random.Generator, progress: Progress
) -> tuple[dict[str, Floats], Plda]:
    """The projection from i-vectors to embeddings, and the PLDA of the embeddings."""
    rows, voices = [], []
    for voice, batch in views.read(rng, progress, "Extracting i-vectors"):
        rows.append(joined_ivectors(extractors, batch))
        voices += [voice] * len(batch)
    ivectors = np.concatenate(rows)
    found = Discriminants.fit(ivectors, voices, _SHRINKAGE)
    dimension = min(MAX_DIMENSION, round(_AXES_KEPT * ivectors.shape[1]))
    # A cosine weighs all axes alike, so each is scaled by how much of it is due to the speaker.
    total = 1 + found.between
    scales = np.sqrt(found.between / total * np.minimum(1, _WIDEST_VARIANCE / total))
    projection = (found.axes * scales)[:, :dimension]
    plda = Plda.fit((ivectors - found.centre) @ projection, voices)
    parts = {"centre": found.centre, "projection": projection}
    return {name: array.astype(np.float32) for name, array in parts.items()}, plda
