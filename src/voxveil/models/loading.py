"""Finding a speaker model by its name or path."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from voxveil._util.progress import Progress, no_progress
from voxveil._util.registries import load_entry
from voxveil._util.settings import PathLike, path_setting
from voxveil.cards import DEFAULT_MODEL, HUB_CARDS, ModelCard
from voxveil.errors import ModelError, ModelUnavailableError, StorageError
from voxveil.modelfile import ModelFile, built_in_models, earlier_models
from voxveil.models import hub
from voxveil.models.contract import SpeakerModel

if TYPE_CHECKING:
    from voxveil.models.onnx_model import OnnxModel

PLUGIN_GROUP = "voxveil.models"
_SUFFIXES = (".onnx", ".npz")
_ZIP_MAGIC = b"PK"
_TRAINED_KINDS = {
    "embedding": "voxveil.models.ivector:IvectorModel",
    "gmm": "voxveil.models.gmm_ubm:GmmUbm",
    "fmpm": "voxveil.research.fmpm_caes.model:FmpmModel",
}


def load_model(
    name_or_path: PathLike = DEFAULT_MODEL,
    *,
    folder: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    exact: bool = False,
) -> SpeakerModel:
    """A model from the folder (VOXVEIL_MODELS), the package, the hub, a path or a plug-in.

    `exact` runs CAM++ as it was exported and not in 8 bits. Both are the same model.
    """
    name = os.fspath(name_or_path)
    path = find_model(name, folder=folder, progress=progress)
    if path is None:
        return _from_plugin(name, folder)
    if _is_trained(path):
        return from_model_file(ModelFile.read(path))
    from voxveil.models.onnx_model import OnnxModel

    digest = hub.HUB_FILES[name].sha256 if _is_from_hub(name, folder) else None
    return OnnxModel(path, threads=threads or 1, exact=exact, digest=digest)


def preload_default(folder: PathLike | None, progress: Progress) -> Future[SpeakerModel] | None:
    """Start loading the default model and the speech detector, unless that needs a download.

    onnxruntime frees the GIL, so with a second core the caller loses hardly any time.
    """
    if not is_at_hand(DEFAULT_MODEL, folder):
        return None
    from voxveil.audio.detector import load_detector

    import_module("voxveil.models.onnx_model")  # here, since importing holds the GIL
    meanwhile = ThreadPoolExecutor(1, "voxveil-preload")
    meanwhile.submit(load_detector)
    model = meanwhile.submit(load_model, folder=folder, progress=progress)
    meanwhile.shutdown(wait=False)
    return model


def is_at_hand(name: str, folder: PathLike | None = None) -> bool:
    """Whether loading the model needs no download."""
    with suppress(StorageError):  # this user may have no place for downloads
        return not _is_from_hub(name, folder) or os.access(hub.downloaded_path(name), os.R_OK)
    return False


def as_enrolled(model: SpeakerModel, identity: str) -> SpeakerModel:
    """The model itself, or the earlier one that has this identity."""
    if identity != model.card.identity and (earlier := earlier_models().get(identity)):
        if earlier.arrays:
            return from_model_file(earlier)
        if earlier.card.embedding_identity == model.card.embedding_identity:
            return cast("OnnxModel", model).for_plain_templates()
    return model


def from_model_file(file: ModelFile) -> SpeakerModel:
    """The model whose card and arrays these are."""
    kind = file.card.kind
    model: SpeakerModel = load_entry(kind, _TRAINED_KINDS[kind])(file)
    return model


def find_model(
    name: str, *, folder: PathLike | None = None, progress: Progress = no_progress
) -> Path | None:
    """The model's file, downloaded if need be. A known name wins over a path."""
    if _is_from_hub(name, folder):
        return hub.fetch(name, progress)
    if path := _local_files(folder).get(name):
        return path
    # Unlike pathlib's, these functions of os.path never raise on a strange name.
    for base in ("", path_setting("MODELS", folder) or ""):
        path = Path(base, os.path.expanduser(name))  # noqa: PTH111
        if os.path.isfile(path):  # noqa: PTH113
            return path.absolute()
    return None


@dataclass(frozen=True)
class Listing:
    """A model that can be named. It has no path until downloaded, and no card if damaged."""

    name: str
    path: Path | None
    card: ModelCard | None


def list_models(folder: PathLike | None = None) -> list[Listing]:
    """Every model in the folder, in the package and on the hub. Nothing is downloaded."""
    listings = {}
    for name, card in HUB_CARDS.items():
        path = hub.downloaded_path(name)
        listings[name] = Listing(name, path if os.access(path, os.R_OK) else None, card)
    for name, path in _local_files(folder).items():
        try:
            model = ModelFile.read(path) if _is_trained(path) else load_model(path)
            listings[name] = Listing(name, path, model.card)
        except ModelError:
            listings[name] = Listing(name, path, None)
    return list(listings.values())


def _local_files(folder: PathLike | None) -> dict[str, Path]:
    models = path_setting("MODELS", folder)
    own = [path for end in _SUFFIXES for path in sorted(models.glob(f"*{end}"))] if models else []
    return built_in_models() | {
        path.stem: path.absolute() for path in reversed(own) if path.stem != hub.PROMPT_ENCODER
    }


def _is_from_hub(name: str, folder: PathLike | None) -> bool:
    return name in HUB_CARDS and name not in _local_files(folder)


def _is_trained(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from error


def _from_plugin(name: str, folder: PathLike | None) -> SpeakerModel:
    from importlib.metadata import entry_points

    plugins = entry_points(group=PLUGIN_GROUP)
    if name not in plugins.names:
        known = ", ".join(sorted({*HUB_CARDS, *_local_files(folder), *plugins.names}))
        raise ModelUnavailableError(
            f"There is no model or file called {name!r}. Give the path of an .onnx or .npz file, "
            f"or one of: {known}."
        )
    model: SpeakerModel = plugins[name].load()()
    return model
