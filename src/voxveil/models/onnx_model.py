"""Neural speaker models: filterbank features in, a unit vector out."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.speech import NO_SPEECH, Speech
from voxveil.cards import CAMPPLUS, CAMPPLUS_PLAIN, HUB_CARDS, RESNET34, ModelCard
from voxveil.errors import ModelError, UnusableAudioError
from voxveil.features.fbank import FRONT_ENDS
from voxveil.modelfile import ModelFile
from voxveil.models.campplus.backend import backend_for, fitted_cohort
from voxveil.models.campplus.cache import built_network, cached_network
from voxveil.models.campplus.fingerprint import FLOAT_TOLERANCE, is_campplus, stimulus
from voxveil.models.hub import HUB_FILES, file_digest
from voxveil.models.onnx_network import Network


class OnnxModel:
    """An ONNX file, known by its content. CAM++ runs in 8 bits unless `exact` is set."""

    def __init__(
        self, path: Path, *, threads: int = 1, exact: bool = False, digest: str | None = None
    ) -> None:
        """`digest` is the file's hash, if the caller has just checked it."""
        self.path = path
        digest = digest or file_digest(path)
        card, network = CAMPPLUS, None if exact else cached_network(digest, threads)
        if network is None:
            card = _identify(path, digest)
            if card == CAMPPLUS and not exact:
                network = built_network(path, digest, threads)
        self.card, self.file, self.backend = card, ModelFile(card), backend_for(card.identity)
        self.cohort = fitted_cohort() if card == CAMPPLUS else None
        self.quantised = network is not None
        self._network = network or Network(path, threads)

    def for_plain_templates(self) -> Self:
        """CAM++ as it scores the templates that were stored without a cohort."""
        model, card = copy.copy(self), CAMPPLUS_PLAIN
        model.card, model.file, model.backend = card, ModelFile(card), backend_for(card.identity)
        return model

    def probe(self, speech: Speech) -> Floats:
        embedding = self.embed(speech)
        if self.cohort and self.cohort.speech_score(embedding) < 0:
            raise UnusableAudioError("no_speech", NO_SPEECH)
        return embedding

    def embed(self, speech: Speech) -> Floats:
        """The network's output, whether or not it is that of a voice."""
        return self._network(FRONT_ENDS[self.card.front_end](speech.samples))

    def template(self, probes: Sequence[Floats]) -> Floats:
        total = np.sum(probes, axis=0)
        unit: Floats = total / np.linalg.norm(total)
        return unit

    def score(self, template: Floats, probe: Floats) -> float:
        return float(self.backend.templates(template) @ self.backend.probes(probe))


def _identify(path: Path, digest: str) -> ModelCard:
    for name, file in HUB_FILES.items():
        if file.sha256 == digest:
            return HUB_CARDS[name]
    _require_one_file(path)
    network = Network(path, threads=1)
    response = network(stimulus())
    if is_campplus(response, FLOAT_TOLERANCE):
        return CAMPPLUS
    # WeSpeaker calls its input "feats", and sherpa-onnx marks models that want 16-bit samples.
    wespeaker = network.inputs == ["feats"] or network.metadata.get("normalize_samples") == "0"
    try:
        return ModelCard(
            name=path.name if path.stem in HUB_CARDS else path.stem,
            kind="embedding",
            weights=f"sha256:{digest[:32]}",
            front_end=(RESNET34 if wespeaker else CAMPPLUS).front_end,
            dimension=len(response),
            notes="An ONNX file that Voxveil does not know. Calibrate it before use.",
        )
    except ValueError as error:
        raise ModelError(f"The name or the output of {path} is too long.") from error


def _require_one_file(path: Path) -> None:
    """Weights in a second file could change while the hash, and so the identity, did not."""
    import onnx

    try:
        graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    except Exception as error:
        raise ModelError(f"{path} is damaged, or is not an ONNX model.") from error
    constants = [attribute.t for node in graph.node for attribute in node.attribute]
    if any(tensor.external_data for tensor in (*graph.initializer, *constants)):
        raise ModelError(
            f"{path} keeps its weights in another file. Join the two in Python, with "
            f"onnx.save(onnx.load({path.name!r}), 'whole.onnx')."
        )
