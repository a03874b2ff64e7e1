"""The codecs and echoes of simulated channels. Training uses them, so they need no extra."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import av
import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.decode import SAMPLE_RATE, blocks

Channel = Callable[[Floats, np.random.Generator], Floats]


@dataclass(frozen=True)
class Codec:
    container: str
    name: str
    rate: int
    bit_rate: int

    def __call__(self, samples: Floats) -> Floats:
        """Encode and decode, in memory."""
        scaled = with_headroom(samples).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(scaled[None], format="flt", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        encoded = io.BytesIO()
        with av.open(encoded, "w", format=self.container) as container:
            stream = container.add_stream(self.name, self.rate, {"compression_level": "3"})
            if not isinstance(stream, av.AudioStream):
                raise TypeError(f"{self.name} is not an audio codec.")
            encoder = stream.codec_context
            encoder.layout, encoder.bit_rate = "mono", self.bit_rate
            container.mux(stream.encode(frame) + stream.encode(None))
        return np.concatenate(list(blocks(encoded)))


def with_headroom(samples: Floats) -> Floats:
    """At a level that no codec clips. Silence stays silent."""
    scaled: Floats = samples / (1.5 * np.abs(samples).max() or 1)
    return scaled


def reverberation(noise: Floats, decay: Floats, level_db: float) -> Floats:
    """A room's echo, made from white noise that has fallen by 60 dB where `decay` reaches 1.

    `level_db` is its whole energy, against a direct sound of 1.
    """
    echo: Floats = noise * 1e-3**decay
    echo *= 10 ** (level_db / 20) / np.linalg.norm(echo)
    return echo
