"""The speaker models that a device has loaded, or has fetched from its server."""

from __future__ import annotations

import hashlib
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from voxveil._util.files import write_private
from voxveil._util.progress import Progress, no_progress
from voxveil.api import models as api
from voxveil.api.operation import Empty
from voxveil.cards import DEFAULT_MODEL, HUB_CARDS
from voxveil.errors import ModelError
from voxveil.modelfile import ModelFile, built_in_models
from voxveil.models.loading import as_enrolled, is_at_hand, load_model

if TYPE_CHECKING:
    from collections.abc import Callable
    from concurrent.futures import Future

    from voxveil._util.settings import PathLike
    from voxveil.api.bearers import Bearer
    from voxveil.cards import ModelCard
    from voxveil.device.link import Link
    from voxveil.models.contract import SpeakerModel
    from voxveil.prompt import Checker


class ModelCache:
    """A *source* is a name or an absolute path from which a model loads again later."""

    def __init__(
        self,
        link: Link,
        downloads: Path,
        on_load: Callable[[ModelFile], None] | None = None,
        *,
        folder: PathLike | None = None,
        threads: int | None = None,
        exact: bool = False,
        progress: Progress = no_progress,
        preloading: Future[SpeakerModel] | None = None,
    ) -> None:
        """An embedded server has no models but those that `on_load` hands it.

        `preloading` is the default model, if it is on its way already.
        """
        self._link, self._on_load = link, on_load
        self._downloads = downloads
        self._options: dict[str, Any] = {
            "folder": folder, "threads": threads, "exact": exact, "progress": progress,
        }  # fmt: skip
        self._loaded: dict[str, SpeakerModel] = {}
        self._preloading = {DEFAULT_MODEL: preloading}
        self._checker: Checker | None = None
        self._loading = threading.Lock()

    def source_of(self, wanted: PathLike | None, bearer: Bearer | None = None) -> str:
        """Resolve what the user asked for. A trained model that the server offers is fetched."""
        name = DEFAULT_MODEL if wanted is None else os.fspath(wanted)
        if name in HUB_CARDS or name in built_in_models():
            return name
        if (path := Path(name).expanduser()).is_file():
            return str(path.absolute())
        for offer in self._link.call(api.LIST_MODELS, Empty(), bearer).models:
            if offer.downloadable and offer.card.name == name:
                return str(self._fetch(offer.card, bearer))
        return name

    def load(self, source: str, identity: str | None = None) -> SpeakerModel:
        """The model, which must have this identity if one is given."""
        with self._loading:
            if source not in self._loaded:
                begun = self._preloading.pop(source, None)
                model = begun.result() if begun else load_model(source, **self._options)
                self._loaded[source] = model
        model = as_enrolled(self._loaded[source], identity) if identity else self._loaded[source]
        if identity not in (None, model.card.identity):
            raise ModelError(
                f"This was enrolled with the model {identity}, but {source} is "
                f"{model.card.identity}. Name the right one with --model, or enrol again."
            )
        if self._on_load:
            self._on_load(model.file)
        return model

    def loads_later(self, source: str) -> bool:
        """Whether this is the default model, not yet loaded and with no download to wait for."""
        waiting = source == DEFAULT_MODEL and source not in self._loaded
        return waiting and is_at_hand(source, self._options["folder"])

    def checker(self) -> Checker:
        """The spoken prompt's."""
        from voxveil.prompt import load_checker

        with self._loading:
            if self._checker is None:
                self._checker = load_checker(self._options["folder"], self._options["progress"])
            return self._checker

    def _fetch(self, card: ModelCard, bearer: Bearer | None) -> Path:
        path = self._downloads / f"{hashlib.sha256(card.identity.encode()).hexdigest()[:32]}.npz"
        try:
            ModelFile.read(path)
        except ModelError:  # not fetched yet, or damaged since
            data = self._link.call(api.FETCH_MODEL, api.FetchRequest(model=card.identity), bearer)
            if ModelFile.from_bytes(data, "The server's model").card.identity != card.identity:
                raise ModelError(
                    "The server's model does not have the hash that it announced."
                ) from None
            write_private(path, data)
        return path
