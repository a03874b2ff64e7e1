"""Which scheme to choose, in the light of what this run found."""

from collections.abc import Sequence
from dataclasses import dataclass

from voxveil.lab.contract import TOPICS, Topic
from voxveil.lab.leaks.audit import Audit
from voxveil.lab.registry import BUILT_IN


@dataclass(frozen=True)
class _Default:
    job: str
    limit: str
    known_leaks: tuple[Topic, ...] = ()


_DEFAULTS = {
    "zk-cosine": _Default("For logins", "A thief needs both the device and the server's database."),
    "bgv": _Default(
        "To tell who is speaking",
        "It hides the gallery from the server, but not from a device that holds its key.",
        ("device_recovery", "modified_client"),
    ),
}


def advice(schemes: Sequence[str], audits: Sequence[Audit]) -> list[tuple[str, str]]:
    """A heading and its reason, for each default and then for the rest."""
    audited = {audit.scheme.name: audit for audit in audits}
    said = [_on_default(name, default, audited.get(name)) for name, default in _DEFAULTS.items()]
    if research := [name for name in schemes if name in BUILT_IN and name not in _DEFAULTS]:
        reason = "Each is here for research or comparison, and has known leaks."
        said.append((f"Do not protect real voices with {', '.join(research)}.", reason))
    for name in (name for name in schemes if name not in BUILT_IN):
        said.append((f"{name} comes from another package.", _finding(audited.get(name), ())))
    for model in dict.fromkeys(a.model for a in audits if a.verdict("chosen_probes") == "leaks"):
        reason = (
            "Probes made from other people's voices opened accounts, which no scheme prevents. "
            "'voxveil calibrate' finds a threshold that stops them."
        )
        said.insert(0, (f"First raise the threshold of {model}.", reason))
    return said


def _on_default(name: str, default: _Default, audit: Audit | None) -> tuple[str, str]:
    finding = _finding(audit, default.known_leaks)
    if audit and _topics(audit, "leaks", default.known_leaks):
        return f"{name} leaked where it should not. Do not use it until you know why.", finding
    return f"{default.job}, choose {name}.", f"{default.limit} {finding}"


def _finding(audit: Audit | None, known: tuple[Topic, ...]) -> str:
    if audit is None:
        return "This run did not audit it."
    if leaks := _topics(audit, "leaks", known):
        return f"The answer here was yes to: {' '.join(TOPICS[topic] for topic in leaks)}"
    if _topics(audit, "inconclusive", known):
        return "This speech was too little to settle every check."
    return f"This run found no {'other ' * bool(known)}leak in the scheme."


def _topics(audit: Audit, verdict: str, known: tuple[Topic, ...]) -> list[Topic]:
    """Chosen probes test the model, so they count against no scheme."""
    asked = (topic for topic in TOPICS if topic != "chosen_probes" and topic not in known)
    return [topic for topic in asked if audit.verdict(topic) == verdict]
