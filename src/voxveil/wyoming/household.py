"""Who spoke a command, among the people of a gallery."""

import logging

from voxveil._util.names import clean_name
from voxveil.audio.speech import Speech
from voxveil.device.gallery import Gallery
from voxveil.errors import ConflictError, NotFoundError, UnavailableError, UnusableAudioError
from voxveil.wyoming.announcement import Finding

# More than the least for an enrolment, since commands are short and spoken across a room.
ENROLMENT_SECONDS = 12

log = logging.getLogger(__name__)


class Household:
    """Identifies speakers, after first enrolling `newcomer` from the commands that it hears."""

    def __init__(self, gallery: Gallery, newcomer: str | None = None) -> None:
        self._gallery = gallery
        self._newcomer = None if newcomer is None else clean_name(newcomer)
        self._speeches: list[Speech] = []
        if self._newcomer is not None and self._newcomer in self._names():
            raise ConflictError(
                f"{self._newcomer} is in the gallery already. "
                "To enrol them again, first use `voxveil gallery remove`."
            )

    def warm_up(self) -> None:
        """Load the model now, so that the first command does not wait for it."""
        try:
            if caveat := self._gallery.caveat:
                log.warning("%s", caveat)
            _ = self._gallery.model
        except UnavailableError as error:
            # After a power cut the server may come up later, and transcription must not wait.
            log.warning("%s", error)

    @property
    def enrolling(self) -> bool:
        return self._newcomer is not None

    def judge(self, speech: Speech) -> Finding:
        if self._newcomer is not None:
            return self._enrol(self._newcomer, speech)
        try:
            found = self._gallery.identify(speech)
        except NotFoundError as error:
            return Finding("unknown", str(error), reason="no_gallery")
        message = found.message or f"The speaker is {found.speaker}."
        return Finding(found.outcome, message, found.speaker, found.reason)

    def _enrol(self, name: str, speech: Speech) -> Finding:
        self._speeches.append(speech)
        missing = ENROLMENT_SECONDS - sum(heard.seconds for heard in self._speeches)
        if missing > 0:
            return Finding("enrolling", f"Enrolling {name}: {missing:.1f} s more speech needed.")
        speeches, self._speeches = self._speeches, []
        try:
            self._gallery.add(name, speeches)
        except UnusableAudioError as error:
            return Finding("enrolling", f"{error} Enrolling {name} afresh.", reason=error.reason)
        except ConflictError:
            # Another command may have added the name, or an earlier try whose reply was lost.
            if name not in self._names():
                raise
        self._newcomer = None
        return Finding("enrolled", f"{name} is enrolled.")

    def _names(self) -> list[str]:
        try:
            return self._gallery.names()
        except NotFoundError:
            return []
