"""Table II and Figures 2 to 5: masks, multiplications, time and memory."""

import tracemalloc
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.models.gmm_ubm import GmmUbm
from voxveil.research.baselines.lab.paillier_gmm import FRAMES_RUN, PAILLIER_GMM
from voxveil.research.masked_gmm import PUBLISHED, REPAIRED, SPOC
from voxveil.research.masked_gmm.lab import MaskedAccount
from voxveil.research.masked_gmm.protocol import PUBLISHED_FORM, MaskedScoring
from voxveil.research.masked_gmm.scheme import MaskedGmm
from voxveil.research.reproduction.measuring import cpu_ms
from voxveil.research.reproduction.report import Cell, Report

FRAMES, COMPONENTS = 600, 32
_L = 169
_EXP = 240  # the multiplications that the paper charges for an exponential

Count = Callable[[int, int], int]
_SERVER: dict[str, tuple[Count, Count]] = {
    "Plain server": (
        lambda m, t: 2 * m * t * _L**2 + _EXP * m * t + t,
        lambda m, t: 2 * m * t * _L + _EXP * m * t + t,
    ),
    "Masked server": (
        lambda m, t: m * t * (2 * _L**2 + _L + 1) + 1 + 2 * _EXP * (m * t + 1),
        lambda m, t: m * t * (3 * _L + 1) + 1 + 2 * _EXP * (m * t + 1),
    ),
}
_CLIENT: dict[str, tuple[Count, Count]] = {
    "Client": (lambda m, t: m * t * (_L + 1), lambda m, t: m * t * (3 * _L + 1))
}


def report_masks(report: Report, model: GmmUbm, frames: Floats) -> None:
    scoring, five_seconds = MaskedScoring(model.ubm, PUBLISHED_FORM), frames[:500]
    attempt, masks = scoring.attempt_and_masks(scoring.enroll(model.ubm), five_seconds)
    columns = (scoring.lift.frames(five_seconds), masks, attempt.frames)
    ours = [["Ours", *(f"{column[entry, 0]:.12f}" for column in columns)] for entry in range(4)]
    report.table(
        "Table II: masks as published",
        ["Source", "Lifted feature", "Mask", "Sent"],
        [["Published", "16.725081716161", "420223.336542782260", None], *ours],
        note=f"Five seconds need 84,500 masks in the paper, and took {attempt.frames.size:,} here. "
        "At this size float64 keeps only ten of the twelve decimals.",
    )


def report_multiplications(report: Report) -> None:
    by_frames = [(COMPONENTS, frames) for frames in range(200, 1201, 200)]
    by_components = [(components, FRAMES) for components in range(32, 129, 16)]
    sweeps = ((by_frames, 1, "Frames T, at M=32"), (by_components, 0, "Components M, at T=600"))
    for name, title, counts in (
        ("figures-2-4-server", "Figures 2 to 4: the server's multiplications", _SERVER),
        ("figures-2-4-client", "Figures 2 to 4: the client's multiplications", _CLIENT),
    ):
        with report.figure(name, title, columns=2) as panels:
            for panel, (sizes, varied, label) in zip(panels, sweeps, strict=True):
                along = [size[varied] for size in sizes]
                for colour, (party, forms) in enumerate(counts.items()):
                    styles = zip(forms, ("o--", "s-"), ("as printed", "corrected"), strict=True)
                    for count, style, form in styles:
                        values = [count(*size) for size in sizes]
                        legend = f"{party}, {form}"
                        # The first party's marks are larger, so that they show from behind.
                        marks = 10 if colour == 0 and len(counts) > 1 else 5
                        panel.plot(along, values, style, c=f"C{colour}", ms=marks, label=legend)
                panel.set(xlabel=label, ylabel="Multiplications", yscale="log")
    report.table(
        "Figures 2 to 4: multiplications at M=32, T=600",
        ["Party", "As printed", "Corrected"],
        ([p, *(n(COMPONENTS, FRAMES) for n in forms)] for p, forms in (_SERVER | _CLIENT).items()),
        note="These are counted, not measured. An inner product of two lifted vectors takes L=169 "
        "multiplications, where the paper has L². Its client count, which it quotes as about "
        "4·10⁶, leaves out the speaker's corrections.",
    )


def report_times(report: Report, models: list[GmmUbm], enrollment: Floats, frames: Floats) -> None:
    probe = np.resize(frames, (FRAMES, frames.shape[1]))
    rows: list[list[Cell]] = [["The paper, on a phone", None, 2000, 2000, None, None, None, 36]]
    totals = defaultdict(list)
    for model in models:
        plain = cpu_ms(partial(model.score, model.template([enrollment]), probe))
        totals["plain"].append(plain)
        for scheme in (REPAIRED, PUBLISHED, SPOC):
            enroll, device, server, *sizes = _costs(scheme, model, enrollment, probe)
            rows.append(
                [scheme.name, len(model.ubm.weights), enroll, device, server, plain, *sizes]
            )
            totals[scheme.name].append(device + server)
    report.table(
        f"Figure 5: the cost of a login of {FRAMES} frames",
        [
            "Scheme",
            "M",
            "Enrol, ms",
            "Device, ms",
            "Server, ms",
            "Plain, ms",
            "Sent, MB",
            "Peak MB",
        ],
        rows,
        note="CPU time on this machine, from features to verdict. The paper's phone ran at 30% "
        "CPU. Our memory is what one login allocates.",
    )
    with report.figure("figure-5", "Figure 5: a login's CPU time, both sides together") as (panel,):
        sizes = [len(model.ubm.weights) for model in models]
        for name, times in totals.items():
            panel.plot(sizes, times, "o-", label=name)
        panel.axhline(2000, color="black", linestyle=":", label="The paper, on a phone")
        panel.set(xlabel="Components M", ylabel="Milliseconds", yscale="log", xticks=sizes)

    paillier = PAILLIER_GMM.enroll(models[0], [enrollment], 0)(probe)
    error = abs(paillier.score - (paillier.plain or 0))
    report.table(
        f"The Paillier baseline at M={sizes[0]}, T={FRAMES}",
        ["System", "Seconds", "Sent, MB", "Score error"],
        [
            ["Pathak and Raj", "minutes to hours", None, None],
            ["Ours, extrapolated", paillier.seconds, paillier.wire_bytes / 1e6, error],
        ],
        note=f"2048-bit keys. {FRAMES_RUN} frames were really run, and the error is theirs.",
    )


def _costs(scheme: MaskedGmm, model: GmmUbm, enrollment: Floats, probe: Floats) -> list[float]:
    """Milliseconds to enrol, on the device and on the server; megabytes sent and allocated."""
    account = MaskedAccount(scheme, model, [enrollment], 0)
    if scheme.scalar_product:
        # Tracing every big integer would take many times longer than the login itself.
        seen, peak = account.login(probe), np.nan
    else:
        tracemalloc.start()
        seen, peak = account.login(probe), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    def device() -> None:
        account.prover.commit(probe)
        account.prover.respond(seen.challenge)

    def server() -> None:
        account.server.challenge(b"")
        account.server.accepts(b"", seen.challenge, seen.response)

    times = cpu_ms(partial(scheme.enroll, model, [enrollment])), cpu_ms(device), cpu_ms(server)
    return [*times, len(seen.messages) / 1e6, peak / 1e6]
