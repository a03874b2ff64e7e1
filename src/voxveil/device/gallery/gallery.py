"""`Gallery`, which `Client.gallery` returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from voxveil._util.names import clean_name
from voxveil._util.settings import PathLike, setting
from voxveil.api import galleries as api
from voxveil.api.bearers import Bearer
from voxveil.device.credentials import OWN_DATABASE
from voxveil.device.gallery import importing
from voxveil.device.gallery.config import Config, ConfigCache
from voxveil.device.gallery.decision import SHORTEST_SECONDS, Identification
from voxveil.device.gallery.duplicates import check_duplicate
from voxveil.device.gallery.embeddings import as_vectors, named_vectors, read_embeddings
from voxveil.device.gallery.key_export import read_export, write_export
from voxveil.device.gallery.options import GalleryOptions
from voxveil.device.gallery.record import Replica
from voxveil.device.gallery.remote import Remote
from voxveil.device.gallery.retry import StaleError, retried
from voxveil.device.gallery.scoring import VOICES_AT_THRESHOLD
from voxveil.device.gallery.tracker import Tracker
from voxveil.device.gallery.writer import OnExisting, Writer, refuse_existing, require_extensible
from voxveil.device.results import Addition
from voxveil.errors import InvalidInputError, NotFoundError, UnusableAudioError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from voxveil._util.arrays import Floats
    from voxveil.audio.decode import AudioInput
    from voxveil.audio.microphone import Microphone
    from voxveil.cards import ModelCard
    from voxveil.device.context import Device
    from voxveil.device.gallery.follower import Roster
    from voxveil.device.gallery.stream import Stream
    from voxveil.device.gallery.turns import Turn
    from voxveil.device.recordings import Audio, Recordings
    from voxveil.models.contract import SpeakerModel
    from voxveil.schemes.search.version import Candidate

_LISTEN_SECONDS = 4


@dataclass(frozen=True)
class Description:
    """`model` is None while a gallery holds only embeddings whose model was never named."""

    gallery: str
    voices: int
    version: int
    scheme: str
    scoring: str
    model: str | None
    dimension: int
    outdated: bool


@dataclass(frozen=True, repr=False)
class _Found:
    candidates: list[Candidate]
    config: Config
    voices: int
    calibrated_threshold: float | None


class Gallery:
    """Voices that the server stores and searches but cannot read. Threads may share one.

    The first addition makes the gallery and its key. The key stays on this device, and losing it
    loses the gallery: keep a copy from `export_key`.
    """

    def __init__(self, device: Device, name: str, **options: Unpack[GalleryOptions]) -> None:
        if unknown := options.keys() - GalleryOptions.__optional_keys__:
            raise TypeError(f"A gallery has no option {min(unknown)!r}.")
        token = setting("GALLERY_TOKEN", options.get("token"))
        self.name = clean_name(name)
        self._device = device
        bearer = Bearer.parse(token) if token else None
        self._remote = Remote(device.link, self.name, bearer)
        entry = device.entry("galleries", self.name, bearer)
        at_home = device.link.address == device.own_database
        address = OWN_DATABASE if at_home else device.link.address
        self._tracker = Tracker(self._remote, device.storage, entry, address)
        self._configs = ConfigCache(device, bearer, options, self._tracker)
        self._writer = Writer(self._remote, self._tracker, self._configs, self._device.progress)

    def add(
        self,
        name: str,
        recordings: Recordings = None,
        *,
        replace: bool = False,
        allow_duplicate: bool = False,
    ) -> Addition:
        """Add a person from about 8 s of speech, or from the microphone.

        A voice that is there under another name raises DuplicateVoiceError, unless it is allowed.
        """
        name, base = clean_name(name), self._tracker.newest_if_any()
        if base and not replace:  # before anybody has to speak
            refuse_existing(base.holding([name]))
        model = self._configs.load(base).model
        existing: OnExisting = "replace" if replace else "refuse"

        def write(mean: Floats, check: Callable[[], None]) -> None:
            self._writer.add([name], mean[None], existing, heard=model.card, check=check)

        return self._add_voice(name, model, recordings, allow_duplicate, write)

    def add_more(
        self, name: str, recordings: Recordings = None, *, allow_duplicate: bool = False
    ) -> Addition:
        """Give a person who is there about 8 s more, which counts as much as all before it."""
        name, base = clean_name(name), self._tracker.newest()
        config = self._configs.load(base)
        require_extensible(base, config, name)  # before anybody has to speak

        def write(mean: Floats, check: Callable[[], None]) -> None:
            self._writer.extend(name, mean, config.model.card, check)

        return self._add_voice(name, config.model, recordings, allow_duplicate, write)

    def add_turns(
        self, name: str, audio: AudioInput, turns: Iterable[Turn], *, allow_duplicate: bool = False
    ) -> Addition:
        """Add a guest from their turns in a recording, as its `timeline` gave them."""
        from voxveil.device.gallery.timeline import clips_of

        return self.add(name, clips_of(audio, turns), allow_duplicate=allow_duplicate)

    def add_embeddings(
        self, names: Iterable[str], vectors: ArrayLike, *, replace: bool = False
    ) -> None:
        """Add the rows of an (n, d) array, all or none. No model is needed."""
        self._writer.add(*named_vectors(names, vectors), "replace" if replace else "refuse")

    def import_embeddings(self, path: PathLike, *, replace: bool = False) -> importing.Imported:
        """Add the embeddings in an `.npz` file. Run it again to resume."""
        names, vectors = named_vectors(*read_embeddings(Path(path)))
        existing: OnExisting = "replace" if replace else "skip"
        base = self._tracker.newest_if_any()
        return importing.import_vectors(
            self._writer, base, names, vectors, existing, self._device.progress
        )

    def import_speakers(
        self, speakers: Mapping[str, Sequence[Audio]], *, replace: bool = False
    ) -> importing.Imported:
        """Add many people from their recordings. Run it again to resume."""
        existing: OnExisting = "replace" if replace else "skip"
        base = self._tracker.newest_if_any()
        model = self._configs.load(base).model
        return importing.import_speakers(
            self._writer, base, model, speakers, existing, self._device.progress
        )

    def remove(self, *names: str) -> None:
        """Remove people, all or none. Old copies of the gallery hold them until `rekey`."""
        self._writer.remove({clean_name(name) for name in names})

    def rename(self, name: str, new_name: str) -> None:
        """Give a person a name that nobody has. Their voice stays as it is."""
        self._writer.rename(clean_name(name), clean_name(new_name))

    def names(self) -> list[str]:
        return sorted(self._tracker.newest().names())

    def describe(self) -> Description:
        version = self._tracker.newest()
        config, contents = self._configs.load(version), version.manifest.contents
        return Description(
            self.name,
            version.voices,
            version.pin.version,
            config.scheme.name,
            config.scoring_name,
            contents.model_name,
            contents.dimension,
            config.outdated,
        )

    def search(self, vector: ArrayLike, top: int = 5) -> list[Candidate]:
        """The closest voices, best first, however far away they are."""
        probe = as_vectors(vector, 1)
        if not isinstance(top, Integral) or top < 1:
            raise InvalidInputError("`top` must be a whole number, 1 or more.")

        return self._search(probe, top).candidates

    def identify(self, audio: Audio = None, *, threshold: float | None = None) -> Identification:
        """Who is speaking in a recording or at the microphone.

        `threshold` replaces the default, which is the model's own, raised for the gallery's size.
        """
        from voxveil.audio.microphone import Microphone
        from voxveil.audio.speech import Speech, read_speech

        _check_threshold(threshold)
        model = self._configs.load(self._tracker.cached() or self._tracker.newest()).model
        try:
            if isinstance(audio, Microphone | None):
                audio = (audio or Microphone()).listen(
                    _LISTEN_SECONDS, min_seconds=SHORTEST_SECONDS
                )
            elif not isinstance(audio, Speech):
                audio = read_speech(audio, min_seconds=SHORTEST_SECONDS)
            probe = model.probe(audio)
        except UnusableAudioError as error:
            return Identification.unusable(error)
        return self._decide(probe, audio.seconds, model.card, threshold)

    def stream(
        self, rate: int, *, channels: int = 1, turns: bool = True, threshold: float | None = None
    ) -> Stream:
        """Name the speakers in live audio. Use it in `with` or `async with`.

        Without `turns`, it only gives one answer for a whole command, at far less cost.
        """
        from voxveil.device.gallery.stream import Stream

        _check_threshold(threshold)
        roster = partial(self._roster, threshold)
        return Stream(self, roster, rate, channels, turns=turns, threshold=threshold)

    def timeline(
        self, audio: AudioInput | Microphone | None = None, *, threshold: float | None = None
    ) -> Iterator[Turn]:
        """Who spoke when, in a recording of any length, in a pipe or at the microphone.

        If the gallery does not exist, everybody is a guest.
        """
        from voxveil.audio.decode import SAMPLE_RATE, channel_blocks
        from voxveil.audio.microphone import Microphone
        from voxveil.device.gallery.timeline import live_timeline, recorded_timeline

        _check_threshold(threshold)
        roster = self._roster(threshold)  # before anybody has to speak
        if isinstance(audio, Microphone | None):
            blocks = (audio or Microphone()).blocks()
        elif not getattr(audio, "seekable", lambda: True)():
            blocks = channel_blocks(audio)
        else:
            return recorded_timeline(audio, roster, self._device.progress)
        return live_timeline(
            blocks,
            lambda channels: self.stream(SAMPLE_RATE, channels=channels, threshold=threshold),
        )

    def upgrade(self) -> bool:
        """Rewrite an outdated gallery for today's scoring. Returns whether it was outdated."""
        return self._writer.upgrade()

    def rekey(self) -> list[str]:
        """Rewrite the gallery under a new key, which other devices then need. The old one goes.

        Returns the other stores for which this device still keeps a key: see `forget`.
        """
        self._writer.rekey()
        return self._tracker.kept_elsewhere()

    def export_key(self, passphrase: str) -> bytes:
        """The key under a passphrase: a backup, and the way in for another device."""
        version = self._tracker.newest()
        return write_export(Replica(keys=(version.key.to_bytes(),), pin=version.pin), passphrase)

    def import_key(self, exported: bytes, passphrase: str, *, trust: bool = False) -> None:
        """Join the gallery, or replace a damaged key. Nothing changes unless the key opens it.

        With `trust`, the gallery need not follow from what the export or this device has seen.
        """
        self._tracker.join(read_export(exported, passphrase), trust=trust)

    def trust(self) -> None:
        """Accept the server's version even if it is older, forked or gone, as after a restore."""
        self._tracker.trust()

    def forget(self, *, elsewhere: bool = False) -> None:
        """Destroy this device's keys, or only those for other stores. No store is changed."""
        if elsewhere:
            self._tracker.forget_elsewhere()
        elif not self._tracker.forget():
            raise NotFoundError(f"This device has no key for {self.name!r}.")

    def delete(self) -> list[str]:
        """Delete the gallery and its tokens from the server, then this device's key for it.

        Returns the other stores for which this device still keeps a key: see `forget`.
        """
        self._tracker.delete()
        return self._tracker.kept_elsewhere()

    def create_token(self) -> api.NewToken:
        """A token that lets a remote device read and write this gallery, without the API key."""
        return self._remote.call(api.CREATE_TOKEN, api.GalleryRequest(gallery=self.name))

    def tokens(self) -> list[api.Token]:
        request = api.GalleryRequest(gallery=self.name)
        return self._remote.call(api.LIST_TOKENS, request).tokens

    def revoke_token(self, token_or_id: str) -> None:
        self._remote.call(api.REVOKE_TOKEN, api.RevokeRequest(token=token_or_id))

    @property
    def model(self) -> SpeakerModel:
        """The speaker model, which this loads if need be."""
        return self._config().model

    @property
    def scoring(self) -> str:
        """`cosine` or `plda`."""
        return self._config().scoring_name

    @property
    def caveat(self) -> str | None:
        """What the gallery's scheme does not protect, if it is one for research."""
        return self._config().scheme.caveat

    @property
    def created(self) -> bool:
        """Whether this object made the gallery, whose key then has no copy yet."""
        return self._writer.created

    def _add_voice(
        self,
        name: str,
        model: SpeakerModel,
        recordings: Recordings,
        allow_duplicate: bool,
        write: Callable[[Floats, Callable[[], None]], None],
    ) -> Addition:
        from voxveil.device.recordings import hear_voice

        voice = hear_voice(model, recordings)
        mean, other = model.template(voice.probes), None

        def check() -> None:
            nonlocal other
            found = self._search(mean, 2, heard=model.card)
            calibrated = found.calibrated_threshold
            threshold = found.config.duplicate_threshold(calibrated, found.voices, heard=True)
            other = check_duplicate(name, found.candidates, threshold, allowed=allow_duplicate)

        write(mean, check)
        return Addition(round(voice.seconds, 1), voice.notes, other)

    def _roster(self, threshold: float | None) -> Roster:
        from voxveil.device.gallery.follower import Roster

        version = self._tracker.cached() or self._tracker.newest_if_any()
        model = self._configs.load(version).model
        name = partial(self._decide, heard=model.card, threshold=threshold)
        return Roster(model, name if version else None)

    def _decide(
        self, probe: Floats, seconds: float, heard: ModelCard, threshold: float | None
    ) -> Identification:
        found = self._search(probe, VOICES_AT_THRESHOLD, heard=heard)
        rule = found.config.rule(found.calibrated_threshold, found.voices, threshold)
        return rule.decide(found.candidates, seconds)

    def _config(self) -> Config:
        return self._configs.load(self._tracker.cached() or self._tracker.newest_if_any())

    @retried
    def _search(self, probe: Floats, top: int, heard: ModelCard | None = None) -> _Found:
        """`heard` is the model that made the probe, if this device did."""
        version = self._tracker.cached() or self._tracker.newest()
        config = self._configs.load(version)
        model = config.check_model(heard).identity if heard else None
        config.check_vectors(len(probe))
        # A vector of the caller's own meets plain means as it is, and so gets their cosines.
        stored_as = None if config.outdated else version.manifest.contents.model_identity
        search = version.start_search(config.scoring_for(model or stored_as).probe(probe))
        try:
            threshold, reply = self._remote.search(version, search.query, model)
        except (StaleError, NotFoundError):
            self._tracker.newest()
            raise StaleError from None
        return _Found(version.rank(search, reply, top), config, version.voices, threshold)


def _check_threshold(threshold: float | None) -> None:
    if threshold is not None and not math.isfinite(threshold):
        raise InvalidInputError("The threshold must be a finite number.")
