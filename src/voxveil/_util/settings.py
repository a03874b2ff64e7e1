"""Where things are kept. An argument wins over the environment, which wins over the default."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from voxveil.errors import StorageError

PathLike = str | os.PathLike[str]


def setting(name: str, given: PathLike | None) -> str | None:
    """`given`, or else VOXVEIL_<name>. An empty value counts as unset."""
    value = os.environ.get(f"VOXVEIL_{name}") if given is None else os.fspath(given)
    return (value or "").strip() or None


def path_setting(name: str, given: PathLike | None) -> Path | None:
    value = setting(name, given)
    try:
        return Path(value).expanduser().absolute() if value else None
    except RuntimeError:
        raise StorageError(f"Cannot tell whose home {value} is in. Give the full path.") from None


def home_folder(given: PathLike | None = None) -> Path:
    named = path_setting("HOME", given)
    return named or _user_folder(platformdirs.user_data_path, "voxveil", "VOXVEIL_HOME")


def default_key_folder() -> Path:
    # A name of its own: on macOS and Windows, configuration and data share a parent.
    return _user_folder(platformdirs.user_config_path, "voxveil-keys", "VOXVEIL_KEYS")


def user_cache_folder() -> Path:
    try:
        return _user_folder(platformdirs.user_cache_path, "voxveil", "VOXVEIL_HOME")
    except StorageError:
        if home := path_setting("HOME", None):
            return home / "cache"
        raise


def _user_folder(find: Callable[..., Path], name: str, variable: str) -> Path:
    """A service or a container's user may have no home directory."""
    with suppress(RuntimeError):
        if (folder := find(name, appauthor=False)).is_absolute():
            return folder
    raise StorageError(f"This user has no home directory. Set {variable} to a folder, or set HOME.")


def database_url(given: str | None, home: Path) -> str | Path:
    return setting("DATABASE", given) or home / "voxveil.db"
