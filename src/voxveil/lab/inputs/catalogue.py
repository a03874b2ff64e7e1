"""The recordings to measure on, from any of the supported layouts."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from stat import S_ISDIR

from voxveil.errors import InvalidInputError
from voxveil.lab.corpus import recordings_under, session_of
from voxveil.lab.inputs.embeddings import read_embeddings
from voxveil.lab.inputs.kaldi import is_file, read_data_folder, read_utt2spk
from voxveil.lab.inputs.lists import reading
from voxveil.lab.inputs.recording import Recording, plain_path, speaker_of, stem_of

_EMBEDDING_SUFFIXES = (".npz", ".ark", ".scp")


class Catalogue:
    """A folder of audio, a Kaldi data folder or its `wav.scp`, or a file of embeddings."""

    def __init__(self, path: Path, utt2spk: Path | None = None, *, ready: bool | None = None):
        """`ready` says that `path` holds embeddings. Unset, its name decides."""
        with reading(path):
            folder = path if S_ISDIR(path.stat().st_mode) else path.parent
            if utt2spk is None and (folder / "utt2spk").exists():
                utt2spk = folder / "utt2spk"
        self.title = path.resolve().name
        if not ready and is_file(path / "wav.scp"):
            path /= "wav.scp"
        if ready is None:
            suffix = path.suffix.lower()
            ready = suffix in _EMBEDDING_SUFFIXES and path not in (folder, folder / "wav.scp")
        if not ready and path != folder and path.suffix.lower() != ".scp":
            raise InvalidInputError(f"{path} is neither a folder of speakers nor a wav.scp file.")
        self.path, self.ready = path, ready
        self.sources = [path, utt2spk, folder / "segments"]
        self._speakers = read_utt2spk(utt2spk) if utt2spk else {}
        self._is_folder = path == folder and not ready

    @cached_property
    def recordings(self) -> list[Recording]:
        if self.ready:
            return read_embeddings(self.path, self._speakers)
        if self._is_folder:
            files = recordings_under(self.path)
            return [self._file(file.relative_to(self.path).as_posix()) for file in files]
        return read_data_folder(self.path, self._speakers)

    def without_audio(self) -> list[str]:
        """The names that `utt2spk` lists and the recordings lack."""
        return [name for name in self._speakers if not self.find(name)]

    def find(self, listed: str) -> Sequence[Recording]:
        """The recordings that a name in a trial list could mean. There should be one."""
        name = plain_path(listed)
        # Looking the file up first spares a walk through a corpus that may be huge.
        if self._is_folder and is_file(self.path / name):
            return [self._file(name)]
        if not self._is_folder and name in self._by_name:
            return [self._by_name[name]]
        return self._by_stem.get(stem_of(name), ())

    def named(self, listed: str) -> Recording:
        """The one recording of that name or, if there is none, what the name alone tells."""
        found = self.find(listed)
        return found[0] if len(found) == 1 else self._file(listed)

    def spoken_by(self, speaker: str) -> list[Recording]:
        return self._by_speaker.get(plain_path(speaker), [])

    def _file(self, relative: str) -> Recording:
        name = plain_path(relative)
        return Recording(name, speaker_of(name, self._speakers), self.path / relative)

    @cached_property
    def _by_name(self) -> dict[str, Recording]:
        return {recording.name: recording for recording in self.recordings}

    @cached_property
    def _by_stem(self) -> dict[str, list[Recording]]:
        """Lists often name a file with another suffix, or none, or without its folders."""
        found = defaultdict(list)
        for recording in self.recordings:
            stem = stem_of(recording.name)
            for key in {stem, stem.rpartition("/")[2]}:
                found[key].append(recording)
        return found

    @cached_property
    def _by_speaker(self) -> dict[str | None, list[Recording]]:
        found = defaultdict(list)
        for recording in self.recordings:
            found[recording.speaker].append(recording)
        return found


def session(recording: Recording) -> str | None:
    """Segments of one file are one session. Otherwise the name tells."""
    return str(recording.content) if recording.span else session_of(recording.name)
