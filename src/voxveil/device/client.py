"""`Client`, the library's front door."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Self, Unpack

from voxveil._util.names import clean_name, exact_name
from voxveil._util.progress import Progress, no_progress
from voxveil._util.settings import PathLike, database_url, home_folder, path_setting, setting
from voxveil._util.vault import MachineVault
from voxveil.api import applications as applications_api
from voxveil.api import models as models_api
from voxveil.api import users as api
from voxveil.api.bearers import Bearer
from voxveil.api.logins import Consent, PromptOverride, Purpose
from voxveil.api.operation import Empty
from voxveil.device.context import Device
from voxveil.device.model_cache import ModelCache
from voxveil.device.storage import FileStorage
from voxveil.device.tickets import new_ticket
from voxveil.errors import InvalidInputError, StorageError
from voxveil.schemes.registry import DEFAULT_LOGIN_SCHEME

if TYPE_CHECKING:
    from concurrent.futures import Future

    from voxveil.cards import ModelCard
    from voxveil.device.gallery.gallery import Gallery
    from voxveil.device.gallery.options import GalleryOptions
    from voxveil.device.link import Link
    from voxveil.device.login import Login
    from voxveil.device.recordings import Audio, Recordings
    from voxveil.device.results import Enrolment, Verdict
    from voxveil.device.verify import ShowPrompt
    from voxveil.models.contract import SpeakerModel


class Client:
    """A device, with a server either across the network or embedded. Threads may share one.

    `server`, `api_key`, `home`, `models`, `database`, `keys` and `ca_file` default to the
    environment variables VOXVEIL_SERVER, VOXVEIL_API_KEY and so on. `threads` limits the
    speaker model's threads, and `progress` hears of downloads and imports.
    """

    def __init__(
        self,
        server: str | None = None,
        *,
        api_key: str | None = None,
        home: PathLike | None = None,
        models: PathLike | None = None,
        database: str | None = None,
        keys: PathLike | None = None,
        ca_file: PathLike | None = None,
        threads: int | None = None,
        progress: Progress = no_progress,
        _preloading: Future[SpeakerModel] | None = None,
    ) -> None:
        folder = home_folder(home)
        vault = MachineVault(folder, keys)
        api_key = setting("API_KEY", api_key)
        self._link: Link
        on_load = None
        # Each kind of link imports only its own libraries.
        if url := setting("SERVER", server):
            from voxveil.device.http_link import HttpLink

            self._link = HttpLink(url, api_key, path_setting("CA_FILE", ca_file))
        else:
            from voxveil.device.embedded_link import EmbeddedLink
            from voxveil.server.core import Server
            from voxveil.server.policy import EMBEDDED_POLICY

            embedded = Server(database_url(database, folder), vault, EMBEDDED_POLICY)
            self._link, on_load = EmbeddedLink(embedded, api_key), embedded.catalogue.allow_model
        cache = ModelCache(
            self._link,
            folder / "models",
            on_load,
            folder=models,
            threads=threads,
            progress=progress,
            preloading=_preloading,
        )
        own_database = str(database_url("", folder.resolve()))
        self._device = Device(self._link, FileStorage(folder, vault), cache, progress, own_database)

    def enroll(
        self,
        name: str | int,
        recordings: Recordings = None,
        *,
        model: PathLike | None = None,
        scheme: str = DEFAULT_LOGIN_SCHEME,
        ticket: str | None = None,
        replace: bool = False,
        label: str | None = None,
        consent: Consent | None = None,
    ) -> Enrolment:
        """Enrol `name` on this device from about 8 s of speech, or from the microphone.

        Raises UnusableAudioError if the speech will not do, and ConflictError if the name is
        enrolled here already and `replace` is not set.
        """
        from voxveil.device.enroll import enroll

        return enroll(
            self._device,
            _name(name, ticket),
            recordings,
            scheme_name=scheme,
            wanted_model=model,
            ticket=_parse(ticket),
            replace=replace,
            label=label,
            consent=consent,
        )

    def verify(
        self,
        name: str | int,
        audio: Audio = None,
        *,
        ticket: str | None = None,
        nonce: str | None = None,
        model: PathLike | None = None,
        show_prompt: ShowPrompt | None = None,
    ) -> Verdict:
        """Log in with a recording, or from the microphone. `model` finds one that has moved.

        With `show_prompt(digits, advice)`, the microphone listens for the spoken prompt.
        """
        from voxveil.device.verify import verify

        return verify(
            self._device,
            _name(name, ticket),
            audio,
            wanted_model=model,
            ticket=_parse(ticket, nonce),
            nonce=nonce,
            show_prompt=show_prompt,
        )

    def login(
        self,
        name: str | int,
        *,
        rate: int,
        channels: int = 1,
        prompt: bool | None = None,
        ticket: str | None = None,
        nonce: str | None = None,
        model: PathLike | None = None,
    ) -> Login:
        """Log in with live audio that the caller feeds. Use it in `with` or `async with`.

        By default there is a prompt only where one is required. With `prompt=True` there is one
        unless the ticket waives it. With `prompt=False` a login that needs one is refused.
        """
        from voxveil.audio.frames import FrameConverter
        from voxveil.device.login import Login

        return Login(
            self._device,
            _name(name, ticket),
            FrameConverter(rate, channels),
            prompt=prompt,
            ticket=_parse(ticket, nonce),
            nonce=nonce,
            wanted_model=model,
        )

    def ticket(
        self,
        name: str | int,
        purpose: Purpose,
        *,
        nonce: str | None = None,
        prompt: PromptOverride | None = None,
    ) -> str:
        """A single-use ticket for an end user's device, which then needs no API key.

        `prompt` requires or waives the spoken prompt for this ticket alone.
        """
        return new_ticket(self._link, exact_name(name), purpose, nonce, prompt).text

    def redeem(
        self, token: str, name: str | int, *, nonce: str | None = None
    ) -> applications_api.Redeemed:
        """Check that a login's token is this user's, once. Raises InvalidTokenError otherwise."""
        request = applications_api.RedeemRequest(token=token, user=exact_name(name), nonce=nonce)
        return self._link.call(applications_api.REDEEM_TOKEN, request)

    def require_prompt(self, required: bool = True) -> None:
        """From now on, nothing logs in to this application without the prompt or a waiver."""
        request = applications_api.ConfigureRequest(require_prompt=required)
        self._link.call(applications_api.CONFIGURE, request)

    def application(self) -> applications_api.Application:
        """This application's name and settings."""
        return self._link.call(applications_api.CONFIGURE, applications_api.ConfigureRequest())

    def devices(self, name: str | int) -> list[api.Device]:
        """A user's devices, oldest first. Unlike `export`, it leaves no event."""
        return self._link.call(api.LIST_DEVICES, api.UserRequest(user=exact_name(name))).devices

    def users(self) -> Iterator[api.User]:
        after = None
        while page := self._link.call(api.LIST_USERS, api.UsersRequest(after=after)).users:
            yield from page
            after = page[-1].name

    def events(self, after: int = 0) -> Iterator[api.Event]:
        """The audit trail, oldest first, from the event after this id."""
        while page := self._link.call(api.LIST_EVENTS, api.EventsRequest(after=after)).events:
            yield from page
            after = page[-1].id

    def export(self, name: str | int) -> api.UserExport:
        """All that the server records about a user, except secrets."""
        return self._link.call(api.EXPORT_USER, api.UserRequest(user=exact_name(name)))

    def delete(
        self, name: str | int, *, device: str | None = None, ticket: str | None = None
    ) -> int:
        """Delete a user for good, or revoke one device. Returns how many devices went.

        This device keeps a credential that another database may still honour: see `forget`.
        """
        request, bearer = api.DeleteRequest(user=_name(name, ticket), device=device), _parse(ticket)
        deleted = self._link.call(api.DELETE_USER, request, bearer)
        wallet = self._device.wallet(request.user, bearer)
        # The deletion stands even if this device's file cannot be read.
        with suppress(StorageError), wallet.lock():
            wallet.note_erased(deleted.ids)
        return deleted.devices

    def credentials(self, name: str | int, *, ticket: str | None = None) -> list[str]:
        """The ids of the credentials that this device holds for a name."""
        return [held.id for held in self._device.wallet(_name(name, ticket), _parse(ticket)).read()]

    def forget(
        self, name: str | int, *, device: str | None = None, ticket: str | None = None
    ) -> None:
        """Erase this device's credentials for a name, or one of them. No server is told."""
        wallet = self._device.wallet(_name(name, ticket), _parse(ticket))
        with wallet.lock():
            if device is None:
                wallet.write([])
            else:
                wallet.drop([device])

    def unlock(self, name: str | int) -> None:
        """Forgive a user's failed attempts, the long-term budget too."""
        self._link.call(api.UNLOCK_USER, api.UserRequest(user=exact_name(name)))

    def purge(self) -> int:
        """Delete the credentials that have expired from disuse. Returns how many."""
        return self._link.call(api.PURGE, Empty()).devices

    def set_threshold(self, card: ModelCard, threshold: float) -> None:
        """Make the server use this threshold for the model, for this application's users."""
        calibrated = card.model_copy(update={"threshold": threshold})
        self._link.call(models_api.SET_THRESHOLD, models_api.Calibration(card=calibrated))

    def threshold(self, card: ModelCard) -> float | None:
        """The threshold that the server uses for the model, or None if it has none."""
        offers = self._link.call(models_api.LIST_MODELS, Empty()).models
        return next((o.card.threshold for o in offers if o.card.identity == card.identity), None)

    def gallery(self, name: str = "default", **options: Unpack[GalleryOptions]) -> Gallery:
        """An encrypted gallery, for finding out who is speaking."""
        from voxveil.device.gallery.gallery import Gallery

        return Gallery(self._device, name, **options)

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _name(name: str | int, ticket: str | None) -> str:
    """With a ticket the account is settled already, and the name may be as a person typed it."""
    return clean_name(name) if ticket and isinstance(name, str) else exact_name(name)


def _parse(ticket: str | None, nonce: str | None = None) -> Bearer | None:
    if ticket is not None and nonce is not None:
        raise InvalidInputError("A ticket carries its own nonce. Set it when you issue one.")
    return None if ticket is None else Bearer.parse(ticket)
