"""Why a device will not use a server's gallery, each with the way out.

The server may be the wrong one, so no step that they advise destroys a key that can be read.
"""

from voxveil.api.galleries import command
from voxveil.errors import DamagedFileError, TamperingError, UnauthorizedError
from voxveil.schemes.search.manifest import Pin


def vanished(gallery: str, address: str) -> TamperingError:
    return TamperingError(
        f"{address} has no gallery {gallery!r}, though this device has used one. Check which "
        "server and database this is. If it is right to have none, accept that with "
        f"{command('trust', gallery)}."
    )


def diverged(gallery: str, seen: Pin, found: Pin, *, importing: bool) -> TamperingError:
    what = "was rolled back" if found.version < seen.version else "has another history"
    accept = command("import-key FILE --trust" if importing else "trust", gallery)
    return TamperingError(
        f"The gallery {what}: its version {found.version} does not follow from version "
        f"{seen.version}, which was seen before. If it was restored, copied or made again on "
        f"purpose, accept it with {accept}."
    )


def no_key(gallery: str) -> UnauthorizedError:
    return UnauthorizedError(f"This device has no key for {gallery!r}. {_get_the_key(gallery)}")


def wrong_key(gallery: str, *, importing: bool) -> TamperingError:
    if importing:
        return TamperingError(
            f"The exported key is not the current key of the gallery {gallery!r}, so nothing has "
            "changed. Use a newer export or, after a restore, one as old as the backup. If this "
            "is the right one, the server has altered the gallery: add nobody to it."
        )
    return TamperingError(
        f"This device's key does not open the gallery {gallery!r}. Either the server has altered "
        f"it, or it has a new key, or an old one after a restore. {_get_the_key(gallery)}"
    )


def damaged(gallery: str, cause: DamagedFileError) -> DamagedFileError:
    return DamagedFileError(
        f"{cause} It holds the key of the gallery {gallery!r}. Restore the file, or replace it. "
        f"{_get_the_key(gallery)}"
    )


def _get_the_key(gallery: str) -> str:
    return (
        f"Get the key with {command('import-key FILE', gallery)}, from a backup or from "
        "`export-key` on a device that has it. If every copy of it is lost, so are the voices: "
        f"start again after {command('delete', gallery)}."
    )
