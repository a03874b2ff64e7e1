"""The models on Hugging Face, each pinned by its revision and its hash.

One plain request fetches a file. The hub's own client retries for minutes when a network drops
packets, and somebody is waiting here.
"""

import hashlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from voxveil._util.files import replacing
from voxveil._util.progress import Progress, no_progress
from voxveil._util.settings import user_cache_folder
from voxveil.errors import ModelError, ModelUnavailableError, StorageError

TIMEOUT_SECONDS = 5
MAX_DOWNLOAD_BYTES = 64 << 20
MAX_ONNX_BYTES = 1 << 30


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    filename: str
    sha256: str

    @property
    def url(self) -> str:
        endpoint = os.environ.get("HF_ENDPOINT") or "https://huggingface.co"
        return f"{endpoint.rstrip('/')}/{self.repository}/resolve/{self.revision}/{self.filename}"


HUB_FILES = {
    "campplus": HubFile(
        "csukuangfj/speaker-embedding-models",
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    ),
    "resnet34": HubFile(
        "Wespeaker/wespeaker-voxceleb-resnet34-LM",
        "f0c48c298fd835726c27956a5d617bad7115627e",
        "voxceleb_resnet34_LM.onnx",
        "7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068",
    ),
}
PROMPT_ENCODER = "moonshine"
"""Not a speaker model, but the part of a recogniser on which the spoken prompt's check rests."""
PROMPT_ENCODER_FILE = HubFile(
    "onnx-community/moonshine-tiny-ONNX",
    "a6da1241cd305dcd64eab1edbd615f2bb9aabb95",
    "onnx/encoder_model_quantized.onnx",
    "c6fc4b7bc5af75c0591fd157a1f3829b533d18e9769a888fd95a62e470dd4f4a",
)


def cache_folder() -> Path:
    return user_cache_folder() / "models"


def downloaded_path(name: str) -> Path:
    return cache_folder() / f"{name}.onnx"


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_ONNX_BYTES:
                raise ModelError(f"{path} is over {MAX_ONNX_BYTES >> 30} GB, the most for a model.")
            digest = hashlib.sha256()
            # In large pieces, since a thread waits for the GIL after each.
            while piece := file.read(4 << 20):
                digest.update(piece)
            return digest.hexdigest()
    except OSError as error:
        raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from error


def fetch(name: str, progress: Progress = no_progress) -> Path:
    """The model's file, which is downloaded unless a sound copy is here."""
    path, pinned = downloaded_path(name), _pinned(name).sha256
    if os.access(path, os.R_OK) and file_digest(path) == pinned:
        return path
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in {"1", "on", "true", "yes"}:
        raise _unavailable(name, "HF_HUB_OFFLINE is set")
    digest = hashlib.sha256()
    chunks = _download(name, progress)
    first = next(chunks, b"")  # so that a refusal leaves not even a folder behind
    try:
        with replacing(path) as file:
            for chunk in itertools.chain([first], chunks):
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != pinned:
                raise _unavailable(name, "the file that arrived does not have the pinned hash")
    except StorageError as error:
        raise _unavailable(name, str(error).rstrip(".")) from error
    return path


def _pinned(name: str) -> HubFile:
    return PROMPT_ENCODER_FILE if name == PROMPT_ENCODER else HUB_FILES[name]


def _download(name: str, progress: Progress) -> Iterator[bytes]:
    import httpx

    url = _pinned(name).url
    # Uncompressed, so that the limit counts each piece before it can swell.
    headers = {"Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):  # httpx's refusal would quote it
            raise _unavailable(name, "HF_TOKEN holds a character that no token has")
        headers["Authorization"] = f"Bearer {token}"  # httpx drops it on a redirect elsewhere
    try:
        with httpx.stream(
            "GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS
        ) as reply:
            if not reply.is_success:
                hint = ", so check HF_TOKEN" if reply.status_code in (401, 429) else ""
                raise _unavailable(name, f"the hub answered with status {reply.status_code}{hint}")
            total, done = int(reply.headers.get("Content-Length", MAX_DOWNLOAD_BYTES)), 0
            for chunk in reply.iter_raw():
                done += len(chunk)
                if done > MAX_DOWNLOAD_BYTES:
                    raise _unavailable(name, "the hub sent more than the model's size")
                progress(f"Downloading {name}", done, total)
                yield chunk
    except httpx.TimeoutException as error:
        raise _unavailable(name, f"the hub was silent for {TIMEOUT_SECONDS} s") from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _unavailable(name, f"the connection failed ({error})") from error
    except (ImportError, OSError, ValueError) as error:
        cause = f"check the environment's proxy and certificate settings ({error})"
        raise _unavailable(name, cause) from error


def _unavailable(name: str, cause: str) -> ModelUnavailableError:
    file = _pinned(name)
    ways = [
        f"Run `voxveil models download {name}` once the hub can be reached, or set HF_ENDPOINT "
        "to a mirror.",
        f"Fetch {file.filename} from the Hugging Face repository {file.repository} elsewhere, "
        f"save it as {name}.onnx, and set VOXVEIL_MODELS to its folder.",
    ]
    return ModelUnavailableError(
        "\n  - ".join([f"Cannot download the model {name}: {cause}. Ways forward:", *ways])
    )
