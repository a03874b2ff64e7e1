"""Synthetic voices for the tests of encrypted search."""

import re
import shlex

import numpy as np

from support.environment import ROOT
from voxveil.cards import CAMPPLUS
from voxveil.lab.corpus import session_of
from voxveil.modelfile import ModelFile
from voxveil.models.plda import plda_front_end


def random_vectors(count, dimension=32, seed=0):
    return np.random.default_rng(seed).standard_normal((count, dimension))


def numbered(count, start=0):
    return [f"voice {number}" for number in range(start, start + count)]


def exact_cosines(vectors, probe):
    """What `bgv` must give, worked out in the clear."""
    rows, row = (np.rint(x / np.linalg.norm(x, axis=-1)[..., None] * 247) for x in (vectors, probe))
    return rows @ row / 247**2


def across_chapters(voices):
    """By name, three recordings of each speaker's first chapter; then all of other chapters."""
    enrollment, tests = {}, []
    for files in voices:
        first = [file for file in files if session_of(file.name) == session_of(files[0].name)]
        enrollment[files[0].parent.name] = first[:3]
        tests += [file for file in files if file not in first]
    return enrollment, tests


def save_plda(plda, path):
    facts = {"weights": plda.identity, "front_end": plda_front_end(CAMPPLUS)}
    path.write_bytes(ModelFile(CAMPPLUS.model_copy(update=facts), plda.arrays()).to_bytes())
    return path


def typed_by(machine):
    """The words of each line that docs/identification.md shows after this machine's prompt."""
    page = (ROOT / "docs/identification.md").read_text()
    return [shlex.split(line) for line in re.findall(rf"^{machine}\$(.*)", page, re.MULTILINE)]


class Meddler:
    """Stands between a client and its server, to watch calls and to change or lose replies."""

    def __init__(self, client):
        self._link = client._device.link
        self.forward, self._link.call = self._link.call, self._call
        self.calls, self.hooks = [], {}

    def on(self, operation, hook):
        """`hook(request, send)` answers in the server's place; `send(request)` asks the server."""
        self.hooks[operation] = hook

    def once(self, operation, hook):
        def and_no_more(request, send):
            del self.hooks[operation]
            return hook(request, send)

        self.on(operation, and_no_more)

    def leave(self):
        self._link.call = self.forward

    def _call(self, operation, request, bearer=None):
        self.calls.append((operation, request))
        hook = self.hooks.get(operation, lambda request, send: send(request))
        return hook(request, lambda sent: self.forward(operation, sent, bearer))
