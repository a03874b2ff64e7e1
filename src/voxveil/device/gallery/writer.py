"""Every write: fetch the newest version, change it, commit, and retry if another came first."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import TYPE_CHECKING, Literal, cast

from voxveil.cards import CAMPPLUS
from voxveil.device.gallery import duplicates
from voxveil.device.gallery.remote import Remote, Upload
from voxveil.device.gallery.retry import retried
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.errors import ConflictError, InvalidInputError, NotFoundError, UnusableAudioError
from voxveil.schemes.search.builder import VersionBuilder, stored_entries, stored_terms

if TYPE_CHECKING:
    from voxveil._util.arrays import Floats
    from voxveil._util.progress import Progress
    from voxveil.cards import ModelCard
    from voxveil.device.gallery.config import Config, ConfigCache
    from voxveil.device.gallery.record import Sources
    from voxveil.device.gallery.scoring import Scoring
    from voxveil.device.gallery.tracker import Tracker
    from voxveil.schemes.search.contract import Terms
    from voxveil.schemes.search.keys import GalleryKey
    from voxveil.schemes.search.manifest import Contents
    from voxveil.schemes.search.version import Version

_VECTORS_A_BATCH = 4096

OnExisting = Literal["refuse", "replace", "skip"]


class Writer:
    """Threads take turns, which spares them from redoing each other's work."""

    def __init__(
        self, remote: Remote, tracker: Tracker, configs: ConfigCache, progress: Progress
    ) -> None:
        self._remote, self._tracker, self._configs = remote, tracker, configs
        self._progress = progress
        self._turn = threading.Lock()
        self.created = False

    @retried
    def add(
        self,
        names: Sequence[str],
        vectors: Floats,
        existing: OnExisting,
        *,
        heard: ModelCard | None = None,
        more_to_come: int = 0,
        check: Callable[[], None] | None = None,
    ) -> int:
        """Add all in one commit, or none. Returns how many were written.

        `check` may refuse. It runs again if another write comes first, so it misses no voice.
        """
        with self._turn:
            base = self._tracker.newest_if_any()
            config = self._configs.load(base)
            contents, sources = config.for_adding(vectors.shape[1], heard)
            scoring = config.scoring_for(contents.model_identity)
            held = base.holding(names) if base else set()
            if existing == "refuse":
                refuse_existing(held)
            if base and check:
                check()
            replaced = held if existing == "replace" else set()
            rows = [row for row, name in enumerate(names) if replaced or name not in held]
            if rows:
                self._commit(
                    base,
                    base.key if base else config.new_key(contents),
                    contents,
                    voices=(base.voices if base else 0) + len(names) - len(held) + more_to_come,
                    removed=replaced,
                    added=_batches(names, vectors, rows, scoring),
                    sources=sources,
                )
            return len(rows)

    @retried
    def extend(
        self, name: str, embedding: Floats, heard: ModelCard, check: Callable[[], None]
    ) -> None:
        """Blend an embedding into the voice that has this name."""
        from voxveil.models.speaker_count import stranger_score

        with self._turn:
            base = self._tracker.newest()
            config = self._configs.load(base)
            require_extensible(base, config, name)
            contents, sources = config.for_adding(len(embedding), heard)
            scoring = cast(CosineScoring, config.scoring_for(contents.model_identity))
            stored = stored_terms(base, self._remote.part, name).vectors[0, : len(embedding)]
            check()
            floor = stranger_score(config.check_model(heard))
            if floor is not None and scoring.probe(embedding).vectors[0] @ stored < floor:
                raise UnusableAudioError(
                    "different_speakers",
                    f"This does not sound like {name!r}. Nothing was added. "
                    "To start that name afresh, use --replace or replace=True.",
                )
            added = [([name], scoring.blended(stored, embedding))]
            self._commit(base, base.key, contents, removed={name}, added=added, sources=sources)

    @retried
    def duplicates_of(
        self, names: Sequence[str], vectors: Floats, heard: ModelCard | None
    ) -> tuple[list[tuple[str, str]], bool]:
        """The pairs that these voices make, and whether the whole gallery was looked through.

        The device compares them, so what the server is asked does not depend on what is found.
        """
        base = self._tracker.newest()
        config = self._configs.load(base)
        scoring = config.scoring_for(base.manifest.contents.model_identity)
        whole = base.voices <= duplicates.MAX_COMPARED
        templates: Iterable[tuple[Sequence[str], Terms]] = (
            (held.names, base.key.cipher.decode(held.rows, held.side_info))
            for held in stored_entries(base, self._remote.part, self._progress)
            if held.names
        )
        if not whole:
            templates = _batches(names, vectors, list(range(len(names))), scoring)
        threshold = config.duplicate_threshold(None, base.voices, heard=bool(heard))
        probes = scoring.probe(vectors)
        return duplicates.duplicate_pairs(names, probes, templates, threshold), whole

    @retried
    def remove(self, names: set[str]) -> None:
        with self._turn:
            base = self._tracker.newest()
            contents = base.manifest.contents
            self._configs.load(base)
            if absent := names - base.holding(names):
                raise NotFoundError(f"{min(absent)!r} is not in the gallery. Nothing was removed.")
            self._commit(base, base.key, contents, removed=names)

    @retried
    def rename(self, name: str, new_name: str) -> None:
        with self._turn:
            base = self._tracker.newest()
            self._configs.load(base)
            held = base.holding([name, new_name])
            if name not in held:
                raise NotFoundError(f"{name!r} is not in the gallery. Nothing was renamed.")
            if new_name in held:
                raise ConflictError(f"{new_name!r} is in the gallery already. Nothing was renamed.")
            added = [([new_name], stored_terms(base, self._remote.part, name))]
            self._commit(base, base.key, base.manifest.contents, removed={name}, added=added)

    @retried
    def rekey(self) -> None:
        with self._turn:
            base = self._tracker.newest()
            contents = base.manifest.contents
            key = self._configs.load(base).new_key(contents)
            self._commit(base, key, contents, voices=base.voices)

    @retried
    def upgrade(self) -> bool:
        """Replace each plain mean by its template. Returns whether there was a need."""
        with self._turn:
            base = self._tracker.newest()
            config = self._configs.load(base)
            if not config.outdated:
                return False
            update = {"model_identity": CAMPPLUS.identity}
            contents = base.manifest.contents.model_copy(update=update)
            scoring = config.scoring_for(contents.model_identity)
            added = (
                (held.names, scoring.templates(held.rows[:, : contents.dimension]))
                for held in stored_entries(base, self._remote.part, self._progress)
                if held.names
            )
            self._commit(base, base.key, contents, removed=set(base.names()), added=added)
            return True

    def _commit(
        self,
        base: Version | None,
        key: GalleryKey,
        contents: Contents,
        *,
        voices: int = 0,
        removed: Set[str] = frozenset(),
        added: Iterable[tuple[Sequence[str], Terms]] = (),
        sources: Sources | None = None,
    ) -> None:
        """`voices` is the size to lay the gallery out for. A new `key` rewrites every block."""
        upload = Upload(self._remote, key.scheme.name, base)
        builder = VersionBuilder(base, key, voices, self._remote.part, upload.add, self._progress)
        builder.apply(removed, added)
        version, sealed = builder.finish(contents)
        upload.add(sealed)
        upload.flush()
        self._tracker.commit(upload, version, sources)
        self.created |= base is None


def refuse_existing(held: set[str]) -> None:
    if held:
        others = f" and {len(held) - 1:,} more are" if len(held) > 1 else " is"
        raise ConflictError(
            f"{min(held)!r}{others} in the gallery already. Nothing was added. "
            "To overwrite, use --replace or replace=True."
        )


def require_extensible(base: Version, config: Config, name: str) -> None:
    if not base.holding([name]):
        raise NotFoundError(f"{name!r} is not in the gallery. Add them first, without --more.")
    if config.scoring_name == "plda":
        raise InvalidInputError(
            "A PLDA gallery keeps only a projection of each voice, which cannot take more speech. "
            "Give the old and the new recordings together, with --replace or replace=True."
        )


def _batches(
    names: Sequence[str], vectors: Floats, rows: list[int], scoring: Scoring
) -> Iterator[tuple[list[str], Terms]]:
    for start in range(0, len(rows), _VECTORS_A_BATCH):
        some = rows[start : start + _VECTORS_A_BATCH]
        yield [names[row] for row in some], scoring.templates(vectors[some])
