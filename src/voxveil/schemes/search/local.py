"""Both parties of a search in one object, without names or storage: for measuring a scheme."""

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.schemes.search.contract import Search, SearchScheme, Terms


class LocalSearch:
    """Encrypts `templates` under a new key. `blocks`, queries and replies are the server's view."""

    def __init__(self, scheme: SearchScheme, templates: Terms, security: int | None = None) -> None:
        self._scheme = scheme
        self._count, dimension = templates.vectors.shape
        self._capacity = scheme.capacity(self._count)
        self.cipher = scheme.cipher(scheme.new_key(dimension, security))
        rows, side_info = self.cipher.encode(templates)
        padding = [(0, -self._count % self._capacity), (0, 0)]
        self._side_info = np.pad(side_info.astype(np.float32), padding, constant_values=np.nan)
        self.blocks = [
            self.cipher.encrypt(block)
            for block in np.pad(rows, padding).reshape(-1, self._capacity, rows.shape[1])
        ]
        self._digest = b""
        for number, block in enumerate(self.blocks):
            self._digest = self.cipher.digest(self._digest, number, None, block)
        self._loaded = [scheme.load(block) for block in self.blocks]

    def start(self, probe: Terms) -> Search:
        """The device's first step."""
        return self.cipher.search(probe, self._capacity, self._digest)

    def reply(self, query: bytes, threads: int = 1) -> bytes:
        """The server's step."""
        return b"".join(self._scheme.scan(self._loaded, query, threads))

    def finish(self, search: Search, reply: bytes) -> Floats:
        """The device's last step: a score for each template."""
        return search.scores(reply, self._side_info)[: self._count]

    def scores(self, probe: Terms) -> Floats:
        search = self.start(probe)
        return self.finish(search, self.reply(search.query))
