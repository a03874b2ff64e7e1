"""Streams and timelines: how soon and how rightly they name people, and what they cost.

Conversations are joined from the evaluation speakers. LIVE_HOURS shortens the memory run.
"""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
import soundfile
from scipy.signal import resample_poly

from benchmarks.harness import SHARED, SPEECH, Row
from benchmarks.peers import Sherpa
from benchmarks.voice_commands import enrollment_and_commands
from support.conversations import (
    Conversation,
    conversation,
    decoded,
    guest_counts,
    in_a_room,
    meeting,
    name_counts,
)
from support.prompts import spoken
from voxveil import Client
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.device.gallery import Gallery
from voxveil.device.gallery.turns import Turn
from voxveil.lab.channels import MU_LAW, Line

CONVERSATIONS, SECONDS, MEMBERS = 10, 90, 5
FRAMES_PER_SECOND = 50
HOURS = float(os.environ.get("LIVE_HOURS", "10"))
WIDEBAND, LINE, MEETING = "wideband", "8 kHz", "meeting"
RATES = {WIDEBAND: SAMPLE_RATE, LINE: 8000, MEETING: SAMPLE_RATE}
OUTBURSTS = [SHARED / "sounds" / "eval" / kind for kind in ("baby-cry", "person-sneeze")]
SHORTEST_TURN = 0.8


def rows() -> Iterator[Row]:
    people = {p.name: enrollment_and_commands(p) for p in sorted((SPEECH / "eval").iterdir())}
    with tempfile.TemporaryDirectory() as at, Client(home=f"{at}/h", keys=f"{at}/k") as client:
        for condition in RATES:
            yield from accuracy(client, people, condition)
        yield from costs(client, people, Path(at))


def carried(samples: np.ndarray, condition: str, rng: np.random.Generator) -> np.ndarray:
    """As recorded, through a G.711 telephone line or across a room. Always as 16-bit samples."""
    if condition == LINE:
        samples = resample_poly(Line(MU_LAW)(samples, rng), RATES[LINE], SAMPLE_RATE)
    elif condition == MEETING:
        samples = in_a_room(np.atleast_2d(samples), rng)
    return (samples * 30_000 / np.abs(samples).max()).astype("<i2")


def staged(
    client: Client, people: dict, number: int, condition: str, size: int
) -> tuple[Gallery, list[str], Conversation, np.ndarray]:
    """Members enrol from other sessions, on the same line. Of three or more, one is a guest."""
    rng, rate = np.random.default_rng(number), RATES[condition]
    names = list(rng.permutation(list(people)))
    present, absent = {name: people[name][0] for name in names[:size]}, names[size:]
    members = names[: max(2, size - 1)]
    gallery = client.gallery(f"{number} {condition}")
    gallery.import_speakers(
        {
            name: [(carried(decoded(path), condition, rng), rate) for path in people[name][1][:3]]
            for name in [*members, *absent][:MEMBERS]
        }
    )
    if condition == MEETING:
        sounds = sorted(path for folder in OUTBURSTS for path in folder.iterdir())
        talk = meeting(present, rng, 2 * SECONDS, sounds)
    else:
        talk = conversation(present, rng, SECONDS)
    return gallery, members, talk, carried(talk.samples, condition, rng)


def frames(pcm: np.ndarray, rate: int) -> list[bytes]:
    size = rate // FRAMES_PER_SECOND
    return [pcm[at : at + size].tobytes() for at in range(0, len(pcm), size)]


def streamed(gallery: Gallery, pcm: np.ndarray, rate: int) -> tuple[list[Turn], list[float], list]:
    """The turns, when each was reported, and `speaker` after each frame."""
    turns, times, speakers = [], [], []
    with gallery.stream(rate) as live:
        for number, frame in enumerate(frames(pcm, rate), 1):
            turns += (settled := live.feed(frame))
            times += [number / FRAMES_PER_SECOND] * len(settled)
            speakers.append(live.speaker)
        return turns + live.finish(), times, speakers


def promptness(talk: Conversation, members: list[str], turns, times, speakers) -> Counter:
    """A turn is reported if one that ends within 0.6 s of it comes out within 1 s of its end."""
    counts: Counter[str] = Counter()
    for start, end, name in talk.turns:
        if end - start < SHORTEST_TURN - 1e-6:
            continue
        ends = (turn.end for turn, at in zip(turns, times, strict=False) if at <= end + 1)
        counts.update(turns=1, reported=any(abs(found - end) <= 0.6 for found in ends))
        if name in members:
            early = speakers[
                round(start * FRAMES_PER_SECOND) : round((start + 1.5) * FRAMES_PER_SECOND)
            ]
            counts.update(members=1, named=name in early)
    step = 1 / FRAMES_PER_SECOND
    shown = [Turn(at * step, (at + 1) * step, name) for at, name in enumerate(speakers) if name]
    names = name_counts(talk, shown, members)
    counts.update(stale=names["wrong"], shown=names["right"])
    return counts


def accuracy(client: Client, people: dict, condition: str) -> Iterator[Row]:
    soon: Counter[str] = Counter()
    totals: dict[str, Counter[str]] = {"stream": Counter(), "timeline": Counter()}
    nobody, rate = client.gallery("nobody"), RATES[condition]
    for number in range(CONVERSATIONS):
        gallery, members, talk, pcm = staged(client, people, number, condition, 2 + number % 5)
        turns, *heard = streamed(gallery, pcm, rate)
        soon.update(promptness(talk, members, turns, *heard))
        for interface, named, unnamed in (
            ("stream", turns, streamed(nobody, pcm, rate)[0]),
            ("timeline", list(gallery.timeline((pcm, rate))), list(nobody.timeline((pcm, rate)))),
        ):
            totals[interface].update(name_counts(talk, named, members))
            totals[interface].update(guest_counts(talk, unnamed))

    def row(feature: str, interface: str, part: float, whole: float, **target: float) -> Row:
        return Row(f"{feature}, {condition}", interface, 100 * part / whole, "%", **target)

    yield row("Members named within 1.5 s", "stream", soon["named"], soon["members"], at_least=85)
    yield row("Turns reported within 1 s", "stream", soon["reported"], soon["turns"], at_least=85)
    yield row("Speech with a wrong `speaker`", "stream", soon["stale"], totals["stream"]["speech"])
    yield row(
        "Members' speech with their `speaker`", "stream", soon["shown"], totals["stream"]["members"]
    )
    for interface, n in totals.items():
        yield row("Members' speech in their turns", interface, n["right"], n["members"])
        yield row("Speech in a wrongly named turn", interface, n["wrong"], n["speech"], at_most=0.5)
        confused = n["labelled"] - n["paired"]
        yield row("No gallery: the wrong guest", interface, confused, n["alone"], at_most=8)
        yield row("No gallery: no guest", interface, n["alone"] - n["labelled"], n["alone"])


def costs(client: Client, people: dict, folder: Path) -> Iterator[Row]:
    gallery, _, _, pcm = staged(client, people, CONVERSATIONS, LINE, 4)
    yield from _streams(gallery, frames(pcm, 8000))
    gallery, _, _, pcm = staged(client, people, CONVERSATIONS, WIDEBAND, 4)
    yield from _recording(gallery, pcm, folder / "meeting.wav")
    yield from _logins(client)


def _streams(gallery: Gallery, call: list[bytes]) -> Iterator[Row]:
    hour, waits, sizes = 3600 * FRAMES_PER_SECOND, [], []
    with gallery.stream(8000) as live:
        started = time.process_time()
        for frame in call:
            before = time.perf_counter()
            live.feed(frame)
            waits.append(1000 * (time.perf_counter() - before))
        streams = len(call) / FRAMES_PER_SECOND / (time.process_time() - started)
        source = cycle(call)
        for _ in range(10):
            for frame in islice(source, round(HOURS * hour / 10)):
                live.feed(frame)
            sizes.append(psutil.Process().memory_info().rss / 1e6)
    yield Row("Calls that one core keeps up with", "stream", streams, "streams", at_least=40)
    yield Row("Longest `feed`", "stream", max(waits), "ms", at_most=40)
    feature = f"Memory after {HOURS:g} hours"
    yield Row(feature, "stream", sizes[-1], "MB", "after a tenth", sizes[0], at_most=1.03)


def _logins(client: Client) -> Iterator[Row]:
    """Frames come at the speed of speech, and the first login of each kind loads its models."""
    client.enroll("jackson", [(spoken(SPEECH, 2 * "0123456789"), SAMPLE_RATE)])
    for prompt in (False, True):
        waits = []
        for _ in range(3):
            with client.login("jackson", rate=SAMPLE_RATE, prompt=prompt) as login:
                reading = np.pad(spoken(SPEECH, login.prompt or "4072195836"), (0, 2 * SAMPLE_RATE))
                for frame in frames((reading * 30_000).astype("<i2"), SAMPLE_RATE):
                    wall, cpu = time.perf_counter(), time.thread_time()
                    enough = login.feed(frame)
                    waits.append((time.perf_counter() - wall, time.thread_time() - cpu))
                    if enough:
                        break
                    time.sleep(max(0, 1 / FRAMES_PER_SECOND - waits[-1][0]))
        interface = "login with a prompt" if prompt else "login"
        for unit, longest in zip(("ms", "ms CPU"), np.max(waits, axis=0), strict=True):
            yield Row("Longest `feed`", interface, 1000 * float(longest), unit, at_most=40)


def _recording(gallery: Gallery, pcm: np.ndarray, path: Path, minutes: int = 60) -> Iterator[Row]:
    """The peer embeds each 5 s once, on two threads: the quickest way to give it two cores."""
    soundfile.write(path, np.resize(pcm, minutes * 60 * SAMPLE_RATE), SAMPLE_RATE)
    peer = Sherpa()

    def single_pass() -> None:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(peer.embed, soundfile.blocks(path, 5 * SAMPLE_RATE, dtype="float32")))

    timings = []
    for job in (lambda: list(gallery.timeline(path)), single_pass):
        wall, cpu = time.perf_counter(), time.process_time()
        job()
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    for unit, ours, theirs in zip(("s", "s CPU"), *timings, strict=True):
        yield Row(f"Timeline of {minutes} minutes", "Python", ours, unit, peer.name, theirs, 1)
