"""The models and schemes that the operator allows, and each application's thresholds."""

from functools import cache
from pathlib import Path

from sqlalchemy import bindparam, select

from voxveil.api import models as api
from voxveil.api.operation import Empty
from voxveil.cards import DEFAULT_MODEL, HUB_CARDS, ModelCard
from voxveil.errors import InvalidInputError, ModelError, NotAllowedError, NotFoundError
from voxveil.modelfile import ModelFile, built_in_models, earlier_models
from voxveil.schemes.contract import LoginScheme
from voxveil.schemes.registry import DEFAULT_SCHEMES, RESEARCH_SCHEMES, login_scheme
from voxveil.server.callers import Caller, handles
from voxveil.server.policy import Policy
from voxveil.server.store.database import Database
from voxveil.server.store.tables import calibrations

_CALIBRATIONS = select(calibrations).where(
    calibrations.c.application_id == bindparam("application")
)


class Catalogue:
    def __init__(self, database: Database, policy: Policy) -> None:
        self._database = database
        self._any_model = policy.any_model
        self._schemes = set(DEFAULT_SCHEMES)
        # By identity. A model named by its identity alone gets its card from a calibration.
        self._models: dict[str, ModelFile | None] = {}
        for scheme in policy.schemes:
            self._allow_scheme(scheme)
        names = DEFAULT_MODEL, *policy.models
        for name in names:
            self._allow_named_model(name)
        self._outdated = set(map(self._allow_named_model, policy.outdated))
        for identity, model in earlier_models().items():
            if policy.any_model or model.card.name in (*names, *policy.outdated):
                self.allow_model(model)
                self._outdated.add(identity)

    def is_outdated(self, identity: str) -> bool:
        """Whether a credential of this model still logs in, but should be enrolled again."""
        return identity in self._outdated

    def _allow_scheme(self, name: str) -> None:
        if name not in (*DEFAULT_SCHEMES, *RESEARCH_SCHEMES):
            choices = ", ".join(RESEARCH_SCHEMES)
            raise InvalidInputError(f"{name!r} is not a scheme to allow. Choose from: {choices}.")
        self._schemes.add(name)

    def allow_model(self, model: ModelFile) -> None:
        if self._trained(model.card.identity) is None:
            self._models[model.card.identity] = model

    def require_scheme(self, name: str) -> None:
        if name not in self._schemes:
            raise NotAllowedError(
                f"The server does not allow the scheme {name!r}. "
                "Its operator can name it with --allow-scheme."
            )

    def login_scheme(self, name: str) -> LoginScheme:
        self.require_scheme(name)
        return login_scheme(name)

    def model(self, identity: str, calibrated_card: str | None) -> tuple[ModelFile, float]:
        """An allowed model and its threshold, given the application's calibration of it."""
        self._require_model(identity)
        calibrated = ModelCard.model_validate_json(calibrated_card) if calibrated_card else None
        model = self._models.get(identity) or (ModelFile(calibrated) if calibrated else None)
        threshold = (calibrated or model.card).threshold if model else None
        if model is None or threshold is None:
            raise ModelError(
                f"The model {identity} has no measured threshold, so it decides nothing. "
                "Set one with `voxveil calibrate`."
            )
        return model, threshold

    def calibrated_cards(self, application_id: str) -> dict[str, str]:
        rows = self._database.rows(_CALIBRATIONS, {"application": application_id})
        return {row.model: row.card for row in rows}

    def cards(self, application_id: str) -> list[ModelCard]:
        """The allowed models, with this application's thresholds."""
        calibrated = self.calibrated_cards(application_id)
        allowed = (dict.fromkeys(calibrated) if self._any_model else {}) | self._models
        cards = (
            ModelCard.model_validate_json(calibrated[identity])
            if identity in calibrated
            else model and model.card
            for identity, model in allowed.items()
        )
        return [card for card in cards if card]

    @handles(api.LIST_MODELS)
    def list_models(self, caller: Caller, request: Empty) -> api.Offers:
        cards = self.cards(caller.application_id)
        return api.Offers(
            models=[api.Offer(card=c, downloadable=bool(self._trained(c.identity))) for c in cards]
        )

    @handles(api.FETCH_MODEL)
    def fetch_model(self, caller: Caller, request: api.FetchRequest) -> bytes:
        model = self._trained(request.model)
        if model is None:
            raise NotFoundError("The server has no file for that model.")
        return _file_of(model)

    @handles(api.SET_THRESHOLD)
    def set_threshold(self, caller: Caller, request: api.Calibration) -> Empty:
        card, threshold = request.card, request.card.threshold
        self._require_model(card.identity)
        if known := self._models.get(card.identity):
            card = known.card.model_copy(update={"threshold": threshold})
        if threshold is None or (card.kind == "embedding" and not 0 < threshold <= 1):
            raise InvalidInputError("A cosine threshold must be above 0 and at most 1.")
        key = {"application_id": caller.application_id, "model": card.identity}
        value = {"card": card.model_dump_json()}
        change = self._database.upsert(calibrations).values(key | value)
        with self._database.write() as connection:
            connection.execute(change.on_conflict_do_update(index_elements=list(key), set_=value))
        return Empty()

    def _trained(self, identity: str) -> ModelFile | None:
        model = self._models.get(identity)
        return model if model and model.arrays else None

    def _require_model(self, identity: str) -> None:
        if identity not in self._models and not self._any_model:
            raise NotAllowedError(
                f"The server does not allow the model {identity}. Its operator can add it with "
                "--allow-model and its name, its trained file or that identity."
            )

    def _allow_named_model(self, name: str) -> str:
        """Returns its identity."""
        path = built_in_models().get(name, Path(name))
        if name in HUB_CARDS:
            model = ModelFile(HUB_CARDS[name])
        elif path.is_file() and path.suffix.lower() != ".onnx":
            model = ModelFile.read(path)
        elif name.startswith("sha256:"):
            self._models.setdefault(name, None)
            return name
        else:
            raise ModelError(
                f"Cannot allow {name!r}. Give a model's name, a trained model's file or, for an "
                "ONNX file, the identity that starts with sha256:, as `voxveil calibrate` shows it."
            )
        self.allow_model(model)
        return model.card.identity


@cache
def _file_of(model: ModelFile) -> bytes:
    return model.to_bytes()
