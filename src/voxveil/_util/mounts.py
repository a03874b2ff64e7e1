"""Whether a folder outlasts its container. Only Linux says; elsewhere every folder does."""

import os
import re
from pathlib import Path

MOUNT_TABLE = Path("/proc/self/mounts")
CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))

_IN_MEMORY = {"tmpfs", "ramfs"}
_LAYERED = {"overlay", "aufs", "fuse.fuse-overlayfs"}
# Ordinary machines boot from these too, so they count only beside a container's mark.
_SNAPSHOTS = {"btrfs", "zfs", "9p"}


def is_temporary(path: Path) -> bool:
    """Whether it lies in memory or on a container's own layer, and so not on a volume."""
    point, kind = _mount_of(path.resolve())
    if kind in _IN_MEMORY:
        return True
    is_marked = any(mark.exists() for mark in CONTAINER_MARKS)
    return point == Path("/") and (kind in _LAYERED or (kind in _SNAPSHOTS and is_marked))


def _mount_of(path: Path) -> tuple[Path | None, str | None]:
    try:
        rows = [line.split(b" ") for line in MOUNT_TABLE.read_bytes().splitlines()]
    except OSError:
        rows = []
    kinds = {_unescape(point): os.fsdecode(kind) for _, point, kind, *_ in rows}
    return next(((at, kinds[at]) for at in (path, *path.parents) if at in kinds), (None, None))


def _unescape(point: bytes) -> Path:
    return Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), point)))
