"""Who spoke one command, or what it adds to an enrolment."""

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.device.gallery import Gallery
from voxveil.device.gallery.decision import Identification
from voxveil.errors import NotFoundError
from voxveil.wyoming.announcement import Finding
from voxveil.wyoming.enrollment import Enrollment
from voxveil.wyoming.lead_in import ALONE_SECONDS, is_under_way, split_lead_in


class Judge:
    """`enrollment` is the one that was listening at the satellite when the command began."""

    def __init__(self, gallery: Gallery, enrollment: Enrollment | None = None) -> None:
        self._gallery, self.enrollment = gallery, enrollment
        self._stream = gallery.stream(SAMPLE_RATE, turns=False)
        self._opening = np.zeros(0, np.float32)

    def hear(self, block: Floats) -> None:
        """Take more mono 16 kHz samples."""
        self._opening = np.concatenate([self._opening, block[: SAMPLE_RATE - len(self._opening)]])
        self._stream.feed(block)

    def finding(self) -> Finding:
        try:
            found = self._stream.identify()
        except NotFoundError as error:
            found = Identification("unknown", reason="no_gallery", message=str(error))
        if found.outcome == "unusable_audio":
            return _as_finding(found)
        if self.enrollment:
            return self._enroll(self.enrollment, found)
        if found.reason in ("no_match", "ambiguous") and is_under_way(self._opening):
            found = self._after_lead_in() or found
        return _as_finding(found)

    def close(self) -> None:
        self._stream.close()
        self._opening = np.zeros(0, np.float32)

    def _after_lead_in(self) -> Identification | None:
        if not (parts := split_lead_in(self._gallery.model, self._stream.speech())):
            return None
        before, after = map(self._gallery.identify, parts)
        # A member's opening words are no assistant's, and the command may be theirs.
        return after if before.speaker in (None, after.speaker) else None

    def _enroll(self, enrollment: Enrollment, found: Identification) -> Finding:
        speech = self._stream.speech()
        if found.speaker not in (None, enrollment.name) and not enrollment.allow_duplicate:
            enrollment.pass_over(f"That sounded like {found.speaker}, so I left it out.")
            return _as_finding(found)
        if is_under_way(self._opening):
            if speech.seconds < ALONE_SECONDS:
                advice = "Please wait a moment before you speak, and say a little more."
                enrollment.pass_over(advice)
                return Finding("enrolling", advice, reason="too_short")
            if parts := split_lead_in(self._gallery.model, speech):
                speech = parts[1]
        return enrollment.take(speech) or _as_finding(found)


def _as_finding(found: Identification) -> Finding:
    message = found.message or f"The speaker is {found.speaker}."
    return Finding(found.outcome, message, found.speaker, found.reason)
