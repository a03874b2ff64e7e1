"""From recordings to probes: each file once, on every core, with every failure kept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from voxveil._util.arrays import Floats
from voxveil._util.cores import cores
from voxveil._util.progress import Progress, no_progress
from voxveil.cards import ModelCard
from voxveil.errors import InvalidInputError, UnusableAudioError
from voxveil.lab.acquisition.cache import ProbeCache, load_probe, save_probe
from voxveil.lab.inputs.kaldi import is_file
from voxveil.lab.inputs.recording import Recording, Span
from voxveil.models.contract import SpeakerModel

# A pool holds a future for every file that it is handed.
_FILES_AT_ONCE = 4096


@dataclass(frozen=True)
class Failure:
    name: str
    reason: str
    message: str


@dataclass(eq=False)
class Acquired:
    probes: dict[str, Floats] = field(default_factory=dict, repr=False)
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Acquirer:
    """The model should run on one thread: a file to each core beats all cores on one file."""

    model: SpeakerModel
    cache: Path | None = None
    workers: int | None = None
    progress: Progress = no_progress
    _results: dict[object, Floats | Failure] = field(default_factory=dict, init=False, repr=False)

    def __call__(self, recordings: Iterable[Recording]) -> Acquired:
        unique = {recording.name: recording for recording in recordings}.values()
        files = [recording for recording in unique if isinstance(recording.content, Path)]
        acquired = _ready([r for r in unique if not isinstance(r.content, Path)], self.model.card)
        if new := [recording for recording in files if _key(recording) not in self._results]:
            self._embed(new)
        for recording in files:
            if isinstance(result := self._results[_key(recording)], Failure):
                acquired.failures.append(replace(result, name=recording.name))
            else:
                acquired.probes[recording.name] = result
        return acquired

    def _embed(self, recordings: list[Recording]) -> None:
        by_file: dict[Any, dict[Span, None]] = defaultdict(dict)
        for recording in recordings:
            by_file[recording.content][recording.span] = None
        cache = ProbeCache(self.cache, self.model.card) if self.cache else None
        paths, stopped = list(by_file), Event()
        pool = ThreadPoolExecutor(self.workers or cores())
        jobs = chain.from_iterable(
            pool.map(
                lambda path: self._file(path, list(by_file[path]), cache, stopped),
                paths[start : start + _FILES_AT_ONCE],
            )
            for start in range(0, len(paths), _FILES_AT_ONCE)
        )
        # NumPy's own threads would only spin against the workers.
        with threadpool_limits(1, "blas"):
            try:
                for done, (path, results) in enumerate(zip(paths, jobs, strict=True), 1):
                    self._results.update({(path, span): each for span, each in results.items()})
                    self.progress(f"Embedding with {self.model.card.name}", done, len(paths))
            finally:
                # The pool waits for the files that it has begun, which may be hours of segments.
                stopped.set()
                pool.shutdown(cancel_futures=True)

    def _file(
        self, path: Path, spans: list[Span], cache: ProbeCache | None, stopped: Event
    ) -> dict[Span, Floats | Failure]:
        results: dict[Span, Floats | Failure] = {}
        failure = Failure("", "missing", f"There is no file {path}.")
        try:
            if is_file(path):
                probes = self._probes(path, spans, cache)
                results.update(takewhile(lambda _: not stopped.is_set(), probes))
        except UnusableAudioError as error:
            failure = Failure("", error.reason, str(error))
        except (InvalidInputError, OSError) as error:
            failure = Failure("", "unreadable", str(error))
        return {span: results.get(span, failure) for span in spans}

    def _probes(
        self, path: Path, spans: list[Span], cache: ProbeCache | None
    ) -> Iterator[tuple[Span, Floats | Failure]]:
        # Ready embeddings need no decoder, and it takes a while to import.
        from voxveil.lab.acquisition.segments import collect_speech

        entries = cache.entries(path, spans) if cache else {}
        known = {
            s: probe for s, entry in entries.items() if (probe := load_probe(entry)) is not None
        }
        yield from known.items()
        for span, speech in collect_speech(path, [span for span in spans if span not in known]):
            try:
                probe = self.model.probe(speech())
            except UnusableAudioError as error:
                yield span, Failure("", error.reason, str(error))
                continue
            if entries:
                save_probe(entries[span], probe)
            yield span, probe


def _key(recording: Recording) -> object:
    return recording.content, recording.span


def _ready(recordings: Sequence[Recording], card: ModelCard) -> Acquired:
    acquired = Acquired()
    if not recordings:
        return acquired
    with np.errstate(all="ignore"):
        rows = np.array([recording.content for recording in recordings], np.float32)
        rows /= np.sqrt(np.vecdot(rows, rows))[:, None]
        usable = np.abs(np.vecdot(rows, rows) - 1) < 0.01
    if rows.shape[1] != card.dimension or card.kind != "embedding":
        raise InvalidInputError(f"Embeddings of length {rows.shape[1]} are not {card.name}'s.")
    for recording, row, is_usable in zip(recordings, rows, usable.tolist(), strict=True):
        if is_usable:
            acquired.probes[recording.name] = row
        else:
            message = "The embedding is zero or not finite."
            acquired.failures.append(Failure(recording.name, "invalid_embedding", message))
    return acquired
