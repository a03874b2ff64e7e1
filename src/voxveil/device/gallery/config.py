"""Which scheme, model and scoring a gallery uses: what it has recorded, or else what was asked."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from voxveil.api.bearers import EMBEDDED
from voxveil.cards import CAMPPLUS, HUB_CARDS
from voxveil.device.gallery.record import Sources
from voxveil.device.gallery.scoring import CosineScoring, PldaScoring, Scoring
from voxveil.errors import InvalidInputError, ModelError
from voxveil.modelfile import earlier_models
from voxveil.models.campplus.backend import backend_for
from voxveil.schemes.registry import DEFAULT_SEARCH_SCHEME, search_scheme
from voxveil.schemes.search.keys import GalleryKey
from voxveil.schemes.search.manifest import Contents
from voxveil.schemes.search.seal_key import self_test

if TYPE_CHECKING:
    from voxveil.api.bearers import Bearer
    from voxveil.cards import ModelCard
    from voxveil.device.context import Device
    from voxveil.device.gallery.decision import Rule
    from voxveil.device.gallery.options import GalleryOptions
    from voxveil.device.gallery.tracker import Tracker
    from voxveil.models.contract import SpeakerModel
    from voxveil.schemes.search.version import Version

_NEAR_IDENTICAL = 0.9  # a cosine, for vectors whose model has no known threshold


class Config:
    """Nothing is loaded until it is needed, so a gallery of bare embeddings needs no model."""

    def __init__(
        self,
        device: Device,
        bearer: Bearer | None,
        options: GalleryOptions,
        version: Version | None,
        sources: Sources,
    ) -> None:
        self._device, self._bearer, self._options, self._sources = device, bearer, options, sources
        self.recorded = version.manifest.contents if version else None
        scheme = options.get("scheme")
        self.scheme = (
            version.key.scheme if version else search_scheme(scheme or DEFAULT_SEARCH_SCHEME)
        )
        scoring = options.get("scoring") or ("plda" if options.get("plda") else None)
        if scoring not in (None, "cosine", "plda") or (scoring == "cosine" and options.get("plda")):
            raise InvalidInputError("The scoring is cosine or plda, and only plda takes a file.")
        self.scoring_name = scoring or "cosine"
        if self.recorded:
            self.scoring_name = "plda" if self.recorded.plda_identity else "cosine"
            _require_same("scheme", self.scheme.name, scheme)
            _require_same("scoring", self.scoring_name, scoring)
            _require_same("security", self.recorded.security, options.get("security"))

    def describes(self, version: Version) -> bool:
        return self.recorded == version.manifest.contents and self.scheme is version.key.scheme

    @cached_property
    def model(self) -> SpeakerModel:
        model = self._device.models.load(self._model_source)
        card = self.check_model(model.card)
        return self._device.models.load(self._model_source, card.identity)

    @property
    def outdated(self) -> bool:
        """Whether the gallery holds an earlier model's vectors, which `upgrade` can improve."""
        earlier = self.recorded and self.recorded.model_identity in earlier_models()
        return bool(earlier) and self.scoring_name == "cosine"

    def scoring_for(self, identity: str | None) -> Scoring:
        """How the vectors of the model with this identity, or of none, are scored."""
        if self.scoring_name == "plda":
            return self._plda_scoring
        return CosineScoring(backend_for(identity))

    @cached_property
    def _plda_scoring(self) -> PldaScoring:
        from voxveil.models.plda import load_plda

        model = self._card if self._model_source in HUB_CARDS else self.model
        plda = load_plda(model, Path(self._plda_source) if self._plda_source else None)
        if self.recorded and self.recorded.plda_identity != plda.identity:
            raise ModelError("The gallery was made with another PLDA. Name its file with --plda.")
        return PldaScoring(plda)

    def rule(self, calibrated: float | None, voices: int, chosen: float | None = None) -> Rule:
        """When a gallery of this size names somebody. A `chosen` threshold is used as it is."""
        card = self._card
        scoring = self.scoring_for(card.identity)
        if chosen is not None:
            return scoring.rule(chosen)
        if isinstance(scoring, PldaScoring):
            return scoring.rule(scoring.plda.threshold, voices)
        known = [threshold for threshold in (calibrated, card.threshold) if threshold is not None]
        if not known:
            raise ModelError(
                f"The model {card.name} has no measured threshold, so it names nobody. "
                "Set one with `voxveil calibrate`."
            )
        # A server that could lower the threshold could have strangers named.
        trusted = self._device.link.server_name == EMBEDDED
        return scoring.rule(known[0] if trusted else max(known), voices)

    def duplicate_threshold(self, calibrated: float | None, voices: int, *, heard: bool) -> float:
        """The score at which two names are taken for one voice."""
        if heard or (self.recorded and self.recorded.model_identity):
            with suppress(ModelError):
                rule = self.rule(calibrated, voices)
                return rule.threshold * rule.duplicate_margin
        return _NEAR_IDENTICAL

    def check_vectors(self, dimension: int) -> None:
        """Refuse bare embeddings that cannot be of the gallery's model, or of the one named."""
        expected = self.recorded.dimension if self.recorded else dimension
        if self._options.get("model") or self.scoring_name == "plda":
            expected = self._card.dimension
        if dimension != expected:
            raise InvalidInputError(
                f"The gallery takes vectors of {expected} values, not {dimension}."
            )

    def for_adding(self, dimension: int, heard: ModelCard | None) -> tuple[Contents, Sources]:
        """What the gallery records once it holds these vectors, which `heard` may have made."""
        self.check_vectors(dimension)
        contents = self.recorded or Contents(
            dimension=dimension, security=self._options.get("security")
        )
        sources = self._sources
        if heard or self._options.get("model") or self.scoring_name == "plda":
            card = self.check_model(heard) if heard else self._card
            named = {"model_name": card.name, "model_identity": card.identity}
            contents, sources = contents.model_copy(update=named), Sources(self._model_source)
        if self.scoring_name == "plda":
            plda = self._plda_scoring.plda
            contents = contents.model_copy(update={"plda_identity": plda.identity})
            sources = replace(sources, plda=self._plda_source)
        return contents, sources

    def new_key(self, contents: Contents) -> GalleryKey:
        scoring = self.scoring_for(contents.model_identity)
        length = scoring.plda.dimension if isinstance(scoring, PldaScoring) else contents.dimension
        return GalleryKey.generate(self.scheme, length, contents.security)

    @cached_property
    def _model_source(self) -> str:
        recorded = self.recorded.model_name if self.recorded else None
        wanted = self._options.get("model") or self._sources.model or recorded
        return self._device.models.source_of(wanted, self._bearer)

    @cached_property
    def _plda_source(self) -> str:
        named = self._options.get("plda")
        return str(Path(named).expanduser().absolute()) if named else self._sources.plda

    @cached_property
    def _card(self) -> ModelCard:
        card = HUB_CARDS.get(self._model_source)
        return self.check_model(card) if card else self.model.card

    def check_model(self, card: ModelCard) -> ModelCard:
        """The card under which this model scores the gallery's vectors, if it can."""
        recorded = self.recorded
        if card.embedding_identity == CAMPPLUS.embedding_identity:
            # Vectors that went in before any model was named have met no back end.
            stored_as = (recorded.model_identity or card.embedding_identity) if recorded else ""
            earlier = earlier_models().get(stored_as)
            card = earlier.card if earlier else CAMPPLUS
        if card.kind != "embedding":
            raise ModelError(f"A gallery needs embeddings, which {card.name} does not make.")
        if recorded and recorded.model_identity not in (None, card.identity):
            raise ModelError(
                f"The gallery holds voices of the model {recorded.model_name} "
                f"({recorded.model_identity}), not of {card.name} ({card.identity}). "
                "Name the right one with --model, or use another gallery."
            )
        if recorded and recorded.dimension != card.dimension:
            raise ModelError(
                f"The gallery holds vectors of {recorded.dimension} values, and {card.name} "
                f"makes {card.dimension}. Name the model that made them with --model."
            )
        return card


class ConfigCache:
    """Keeps a Config, and so its loaded model, until a version records something else."""

    def __init__(
        self, device: Device, bearer: Bearer | None, options: GalleryOptions, tracker: Tracker
    ) -> None:
        self._device, self._bearer, self._options, self._tracker = device, bearer, options, tracker
        self._last: Config | None = None

    def load(self, version: Version | None) -> Config:
        """The settings of a version, or of a new gallery, with their scheme ready for use."""
        config = self._last
        if not (config and version and config.describes(version)):
            sources = self._tracker.record().sources
            config = Config(self._device, self._bearer, self._options, version, sources)
            if config.scheme.name == DEFAULT_SEARCH_SCHEME:
                self_test()  # a machine without SEAL is told so before anybody has to speak
            self._last = config
        return config


def _require_same(what: str, recorded: object, asked: object) -> None:
    if asked not in (None, recorded):
        raise InvalidInputError(
            f"The gallery was made with the {what} {recorded or 'left unset'}, not {asked}. "
            "Leave the option out, or use another gallery."
        )
