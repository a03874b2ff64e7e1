"""No protection: the server stores the template, receives the probe and scores them."""

from collections.abc import Iterator, Sequence

from voxveil._util.arrays import Floats
from voxveil.lab.contract import Check, Comparison, Matcher, Scheme, Voices
from voxveil.lab.leaks.acceptance import GUESSING_LIMIT, acceptance_check
from voxveil.lab.leaks.linking import view_linking_check
from voxveil.lab.leaks.recovery import recovery_check
from voxveil.lab.leaks.views import unprotected, voiceprints
from voxveil.models.contract import SpeakerModel


def _enroll(model: SpeakerModel, probes: Sequence[Floats], threshold: float) -> Matcher:
    template = model.template(probes)
    return lambda probe: Comparison(model.score(template, probe), wire_bytes=4 * probe.size)


def _audit(voices: Voices) -> Iterator[Check]:
    model, truth = voices.model, voiceprints(voices.probes)
    attack = "The server reads the probes that it is sent."
    yield recovery_check("server_recovery", attack, truth, truth, None)
    templates = voiceprints([model.template([probe]) for probe in voices.probes])
    attack = "A thief reads the stored templates."
    yield recovery_check("database_recovery", attack, templates, templates, None)
    linking = view_linking_check("the stored templates", unprotected(list(templates)), voices)
    yield linking.without_control()

    def accepts(enrollment: list[Floats], probe: Floats) -> bool:
        return _enroll(model, enrollment, voices.threshold)(probe).score >= voices.threshold

    accepted = [accepts(enrollment, enrollment[0]) for enrollment, _ in voices.accounts]
    attack = "A client that never heard the voice sends a probe copied from the server."
    yield acceptance_check("modified_client", attack, accepted, None, limit=GUESSING_LIMIT)
    attack = "An eavesdropper sends the probe of an earlier login again."
    accepted = [accepts(*account) for account in voices.accounts]
    yield acceptance_check("replay", attack, accepted, None)


PLAIN = Scheme(
    name="plain",
    summary="No protection, for comparison.",
    enroll=_enroll,
    audit=_audit,
    model_kind=None,
)
