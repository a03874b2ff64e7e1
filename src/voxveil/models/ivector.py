"""Speaker embeddings from i-vectors: a small model that needs no network and no download."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from voxveil.errors import ModelError
from voxveil.models.ivector_streams import FRONT_END, STREAMS, Stream, stream_frames
from voxveil.models.lda import unit
from voxveil.models.parameters import check_front_end, gmm_arrays, read_gmm, read_parameters
from voxveil.models.plda import FRONT_END_PREFIX, Plda
from voxveil.models.total_variability import TotalVariability, centred_statistics

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil.audio.speech import Speech
    from voxveil.modelfile import Arrays, ModelFile
    from voxveil.models.gmm import Gmm

MAX_RANK = 400


@dataclass(frozen=True, eq=False, repr=False)
class Extractor:
    """One stream's UBM and total variability."""

    stream: Stream
    ubm: Gmm
    variability: TotalVariability

    def arrays(self) -> dict[str, Floats]:
        parts = gmm_arrays(self.ubm) | {"loadings": self.variability.loadings.astype(np.float16)}
        return {f"{self.stream.name}_{name}": array for name, array in parts.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, stream: Stream) -> Extractor:
        prefix = f"{stream.name}_"
        own = {
            name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)
        }
        ubm = read_gmm(own, stream.width)
        components = len(ubm.weights)
        (loadings,) = read_parameters(own, {"loadings": "CFR"}, C=components, F=stream.width)
        if ubm.full or loadings.shape[2] > MAX_RANK:
            raise ModelError(f"An i-vector model is diagonal, and has at most rank {MAX_RANK}.")
        return cls(stream, ubm, TotalVariability(loadings.astype(np.float32)))


def joined_ivectors(extractors: Sequence[Extractor], speeches: Sequence[Speech]) -> Floats:
    """Each recording's i-vectors, at unit length and side by side: one row a recording."""
    by_stream = zip(*(stream_frames(speech.samples) for speech in speeches), strict=True)
    parts = []
    for extractor, recordings in zip(extractors, by_stream, strict=True):
        statistics = (centred_statistics(extractor.ubm, frames) for frames in recordings)
        counts, sums = map(np.array, zip(*statistics, strict=True))
        parts.append(unit(extractor.variability.ivectors(counts, sums)))
    return np.hstack(parts)


class IvectorModel:
    """I-vectors projected by LDA, so that their plain cosine is the score."""

    def __init__(self, file: ModelFile) -> None:
        if file.card.front_end.startswith(FRONT_END_PREFIX):
            raise ModelError(f"{file.card.name} is a PLDA, not a model. Give it as --plda.")
        check_front_end(file.card, FRONT_END)
        self.file = file
        self.card = file.card
        self.plda = Plda.from_arrays(file.arrays)
        self._extractors = [Extractor.from_arrays(file.arrays, stream) for stream in STREAMS]
        rank = sum(extractor.variability.loadings.shape[2] for extractor in self._extractors)
        self._centre, self._projection = read_parameters(
            file.arrays, {"centre": "R", "projection": "RD"}, R=rank, D=file.card.dimension
        )

    def probe(self, speech: Speech) -> Floats:
        ivectors = joined_ivectors(self._extractors, [speech])[0]
        return unit((ivectors - self._centre) @ self._projection)

    def template(self, probes: Sequence[Floats]) -> Floats:
        return unit(np.mean(probes, axis=0))

    def score(self, template: Floats, probe: Floats) -> float:
        return float(template @ probe)
