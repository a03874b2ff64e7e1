"""The people of a gallery: who is there, and who is being enrolled."""

import logging

from voxveil._util.names import clean_name
from voxveil.device.gallery import Gallery
from voxveil.errors import ConflictError, NotFoundError, UnavailableError
from voxveil.wyoming.enrollment import Enrollment
from voxveil.wyoming.judge import Judge

log = logging.getLogger(__name__)


class Household:
    """One person is enrolled at a time. Changes must come from one thread at a time."""

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._enrollment: Enrollment | None = None

    def warm_up(self) -> None:
        """Load the model now, so that the first command does not wait for it."""
        try:
            if caveat := self._gallery.caveat:
                log.warning("%s", caveat)
            _ = self._gallery.model
        except UnavailableError as error:
            # After a power cut the server may come up later, and transcription must not wait.
            log.warning("%s", error)

    def judge_at(self, satellite: str | None = None) -> Judge:
        enrollment = self._under_way()
        here = enrollment and enrollment.satellite in (None, satellite)
        return Judge(self._gallery, enrollment if here else None)

    def names(self) -> list[str]:
        try:
            return self._gallery.names()
        except NotFoundError:
            return []

    def status(self) -> dict[str, object]:
        # In this order, whoever shows as enrolled is among the speakers.
        enrollment = self._enrollment and self._enrollment.status()
        return {"enrollment": enrollment, "speakers": self.names()}

    def enroll(
        self,
        name: str,
        satellite: str | None = None,
        *,
        more: bool = False,
        allow_duplicate: bool = False,
    ) -> None:
        name = clean_name(name)
        if other := self._under_way():
            raise ConflictError(f"{other.name} is being enrolled. Finish or cancel that first.")
        known = name in self.names()
        if known and not more:
            raise ConflictError(f"{name} is enrolled already. Add speech, or remove them first.")
        if more and not known:
            raise NotFoundError(f"{name} is not enrolled.")
        self._enrollment = Enrollment(
            self._gallery, name, satellite, more=more, allow_duplicate=allow_duplicate
        )

    def cancel(self) -> None:
        if self._enrollment:
            self._enrollment.cancel()

    def rename(self, name: str, new_name: str) -> None:
        self._refuse_if_enrolling(name, new_name)
        self._gallery.rename(name, new_name)

    def remove(self, name: str) -> None:
        self._refuse_if_enrolling(name)
        self._gallery.remove(name)

    def _under_way(self) -> Enrollment | None:
        enrollment = self._enrollment
        return enrollment if enrollment and enrollment.stage in ("listening", "saving") else None

    def _refuse_if_enrolling(self, *names: str) -> None:
        if (other := self._under_way()) and other.name in map(clean_name, names):
            raise ConflictError(f"{other.name} is being enrolled. Finish or cancel that first.")
