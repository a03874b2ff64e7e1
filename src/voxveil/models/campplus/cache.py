"""The 8-bit build of a CAM++ file, made once and checked on this processor at every load.

The cached file holds public weights and nothing else.
"""

from contextlib import suppress
from pathlib import Path

from voxveil._util.files import write_private
from voxveil.errors import ModelError, StorageError
from voxveil.models.campplus.fingerprint import INT8_TOLERANCE, is_campplus, stimulus
from voxveil.models.hub import cache_folder
from voxveil.models.onnx_network import Network

BUILD_VERSION = 2


def cached_network(digest: str, threads: int) -> Network | None:
    """The build of the file with this hash, if there is a sound one."""
    with suppress(StorageError):  # this user may have no place for a cache
        return _checked(_cache_path(digest), threads)
    return None


def built_network(path: Path, digest: str, threads: int) -> Network | None:
    """A new build, or None if this export or this processor does not suit it."""
    import onnx

    from voxveil.models.campplus.int8 import rebuild

    try:
        build = rebuild(onnx.load(path, format="protobuf"))
    except (LookupError, ValueError):
        return None
    network = _checked(build, threads)
    if network:
        with suppress(StorageError):
            write_private(_cache_path(digest), build)
    return network


def _cache_path(digest: str) -> Path:
    return cache_folder() / f"int8-v{BUILD_VERSION}-{digest[:32]}.onnx"


def _checked(source: Path | bytes, threads: int) -> Network | None:
    with suppress(ModelError):
        # The optimiser finds nothing to gain in the build, and looking is a third of the load.
        network = Network(source, threads, optimise=False)
        if is_campplus(network(stimulus()), INT8_TOLERANCE):
            return network
    return None
