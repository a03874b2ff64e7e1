"""A login from a recording, or from the microphone."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING

from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.microphone import Microphone
from voxveil.audio.speech import Speech, read_speech
from voxveil.device.attempt import REFUSALS, Attempt, no_credential, refused
from voxveil.device.tickets import new_ticket
from voxveil.errors import InvalidInputError, PromptExpiredError

if TYPE_CHECKING:
    from voxveil._util.settings import PathLike
    from voxveil.api.bearers import Bearer
    from voxveil.audio.decode import AudioInput
    from voxveil.device.context import Device
    from voxveil.device.credentials import Credential
    from voxveil.device.recordings import Audio
    from voxveil.device.results import Verdict

READINGS = 3

ShowPrompt = Callable[[str, str], object]
"""Is given the digits and, after a slip, a sentence of advice."""


def verify(
    device: Device,
    name: str,
    audio: Audio,
    *,
    wanted_model: PathLike | None = None,
    ticket: Bearer | None = None,
    nonce: str | None = None,
    show_prompt: ShowPrompt | None = None,
) -> Verdict:
    if isinstance(audio, Microphone | None):
        microphone = audio or Microphone()
        return _from_microphone(device, name, microphone, wanted_model, ticket, nonce, show_prompt)
    if show_prompt:
        raise InvalidInputError(
            "A recording cannot answer a prompt. Use the microphone, or `login`."
        )
    return _from_recording(device, name, audio, wanted_model, ticket, nonce)


def _from_recording(
    device: Device,
    name: str,
    audio: AudioInput | Speech,
    wanted_model: PathLike | None,
    ticket: Bearer | None,
    nonce: str | None,
) -> Verdict:
    link, wallet = device.link, device.wallet(name, ticket)
    source = device.models.source_of(wanted_model, ticket) if wanted_model else None
    # Once for all credentials, since a stream cannot be read again.
    get_speech = cache(lambda: audio if isinstance(audio, Speech) else read_speech(audio))
    get_ticket = cache(lambda: ticket or new_ticket(link, name, "verify", nonce))

    def attempt(credential: Credential) -> Verdict:
        model = device.models.load(source or credential.model_source, credential.model)
        with ThreadPoolExecutor(1) as meanwhile:
            ready = meanwhile.submit(lambda: Attempt(link, wallet, credential, model, get_ticket()))
            probe = model.probe(get_speech())
        return ready.result().send(probe)

    verdict = no_credential(name)
    for credential in wallet.usable():
        try:
            return attempt(credential)
        except REFUSALS as error:
            if (verdict := refused(error)).outcome != "not_enrolled":
                break
    return verdict


def _from_microphone(
    device: Device,
    name: str,
    microphone: Microphone,
    wanted_model: PathLike | None,
    ticket: Bearer | None,
    nonce: str | None,
    show_prompt: ShowPrompt | None,
) -> Verdict:
    from voxveil.audio.frames import FrameConverter
    from voxveil.device.login import Login, is_misreading

    advice = ""
    for _ in range(READINGS):
        with Login(
            device,
            name,
            FrameConverter(SAMPLE_RATE),
            prompt=show_prompt is not None,
            ticket=ticket,
            nonce=nonce,
            wanted_model=wanted_model,
        ) as login:
            if login.verdict is None:
                if show_prompt and login.prompt:
                    show_prompt(login.prompt, advice)
                microphone.feed(login.feed, lambda: login.seconds_needed)
            verdict = login.finish()
        expired = verdict.reason == PromptExpiredError.code
        if not (login.prompt and (expired or is_misreading(verdict.reason))):
            break
        advice = verdict.message
    return verdict
