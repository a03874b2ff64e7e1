"""Any recording as blocks of mono 16 kHz samples, in flat memory."""

import io
import itertools
import numbers
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil.audio.byte_source import ByteSource
from voxveil.errors import InvalidInputError, UnusableAudioError

AudioInput = str | os.PathLike[str] | bytes | bytearray | BinaryIO | tuple[ArrayLike, int]
"""A path, a file's bytes, an open binary file, or samples with their rate."""

Tap = Callable[[Floats, int], None]
"""Is shown the samples before they are mixed, with a column for each channel, and their rate."""

_Piece = tuple[NDArray[Any], int]

SAMPLE_RATE = 16000
MIN_RATE, MAX_RATE = 8000, 384_000
MAX_CHANNELS = 64
MAX_SAMPLES_PER_SECOND = 64 * 96_000
"""Of all channels together, which is what time and memory grow with."""
MAX_CHANGES = 1000

_TASK = "Listening"
_DAMAGED = (
    "The file is damaged, or is not audio in a known format such as WAV, FLAC, MP3, Ogg, M4A or "
    "WebM."
)
_RIFX = b"RIFX"
_BIG_ENDIAN = (
    "This big-endian WAV file (RIFX) is damaged, or of a kind that cannot be read, such as mu-law "
    "or one with an extended header. Save it as an ordinary WAV file."
)
_OPTIONS = {
    # Playlists and reference files would have FFmpeg open other files or URLs.
    "format_whitelist": "aac,ac3,aiff,amr,asf,au,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,"
    "w64,wav,wv",
    "protocol_whitelist": "none",
    # Frames describe themselves, and studying a WAV file costs more than decoding it.
    "probesize": "32",
}
# Before version 19, which needs Python 3.12, PyAV refuses a title that is not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}


def blocks(source: AudioInput, tap: Tap | None = None) -> Iterator[Floats]:
    """Decode a recording, told by its content, about a second at a time."""
    runs = _runs(_pieces(source, no_progress))
    return (block for rate, pieces in runs for block in resampled(pieces, rate, tap))


def channel_blocks(
    source: AudioInput, progress: Progress = no_progress
) -> Generator[Floats, None, None]:
    """The same at 16 kHz, but unmixed: with a column for each channel."""
    for rate, pieces in _runs(_pieces(source, progress)):
        resampler = Resampler(rate)
        yield from (resampler.add(as_floats(piece)) for piece in pieces)
        yield resampler.finish()


def resampled(
    pieces: Iterable[NDArray[Any]], rate: int, tap: Tap | None = None
) -> Iterator[Floats]:
    """Convert consecutive (samples, channels) arrays, of integers or floats, as they arrive."""
    downmix, resampler = Downmix(), Resampler(rate)
    for columns in (as_floats(piece) for piece in pieces if len(piece)):
        if tap:
            tap(columns, rate)
        if len(block := resampler.add(downmix(columns)[:, None])):
            yield block[:, 0]
    if len(block := resampler.finish()):
        yield block[:, 0]


def _runs(pieces: Iterator[_Piece]) -> Iterator[tuple[int, Iterator[NDArray[Any]]]]:
    """Each stretch that has one rate and one number of channels."""
    for (rate, _), run in itertools.groupby(pieces, lambda piece: (piece[1], piece[0].shape[1])):
        yield rate, (columns for columns, _ in run)


def _pieces(source: AudioInput, progress: Progress) -> Iterator[_Piece]:
    if isinstance(source, tuple) and len(source) == 2:
        samples, rate = source
        columns = _as_columns(samples)
        check_shape(rate, columns.shape[1])
        return _slices(columns, int(rate), progress)
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source), progress)
    if isinstance(source, bytes | bytearray | memoryview):
        return _read_file(io.BytesIO(source), progress)
    if hasattr(source, "read") and not isinstance(source, io.TextIOBase):
        return _read_file(source, progress)
    raise InvalidInputError(
        "Audio must be a path, bytes, a file opened with 'rb', or a pair (samples, rate), "
        f"not {type(source).__name__}."
    )


def _slices(columns: NDArray[Any], rate: int, progress: Progress) -> Iterator[_Piece]:
    for at in range(0, len(columns), rate):
        progress(_TASK, at, len(columns))
        yield columns[at : at + rate], rate


def _read_path(path: Path, progress: Progress) -> Iterator[_Piece]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InvalidInputError("A path cannot hold a NUL character.") from error
    with file:
        yield from _read_file(file, progress)


def _read_file(file: BinaryIO, progress: Progress) -> Iterator[_Piece]:
    source = None
    try:
        with (
            closing(source := ByteSource(file)),
            av.open(source, "r", container_options=_OPTIONS, **_ANY_TAGS) as container,
        ):
            size = container.size if hasattr(source, "tell") else 0
            # Joined files can change their rate or channels midway.
            runs = itertools.groupby(_frames(container, source), _setup)
            for changes, ((rate, *_), run) in enumerate(runs):
                if changes > MAX_CHANGES:
                    raise UnusableAudioError(
                        "undecodable", f"The file changes its format over {MAX_CHANGES} times."
                    )
                for columns in _seconds(run):
                    if size > 0:
                        progress(_TASK, file.tell(), size)
                    yield columns, rate
    except (av.FFmpegError, OSError) as error:
        cause = _BIG_ENDIAN if source and source.signature == _RIFX else _DAMAGED
        raise UnusableAudioError("undecodable", cause) from error


def _frames(container: Any, source: ByteSource) -> Iterator[av.AudioFrame]:
    """Those of the first sound track. A packet that cannot be decoded is skipped."""
    if not container.streams.audio:
        raise UnusableAudioError("undecodable", "The file has no sound track.")
    track, frame, failed = container.streams.audio[0], None, False
    if track.codec_context is None:  # an unknown codec, on which PyAV before version 18 crashes
        raise UnusableAudioError("undecodable", _DAMAGED)
    decoder = _big_endian(track.codec_context) if source.signature == _RIFX else track
    for packet in container.demux():
        source.packet_arrived()
        if packet.stream is track:
            try:
                for frame in decoder.decode(packet):
                    yield frame
            except av.FFmpegError:
                failed = True
    if failed and frame is None:
        raise UnusableAudioError("undecodable", _DAMAGED)


def _big_endian(declared: Any) -> Any:
    """FFmpeg reads the header of a big-endian WAV file, but takes its samples for little-endian."""
    if not (declared.name.startswith("pcm_") and declared.name.endswith("le")):
        return declared
    decoder: Any = av.CodecContext.create(declared.name.removesuffix("le") + "be", "r")
    decoder.sample_rate, decoder.layout = declared.sample_rate, declared.layout
    return decoder


def _setup(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.format.name, frame.layout.name


def _seconds(frames: Iterator[av.AudioFrame]) -> Iterator[NDArray[Any]]:
    """Join a codec's tiny frames, since each call into NumPy or the resampler has a fixed cost."""
    first = next(frames)
    channels = first.layout.nb_channels
    check_shape(first.sample_rate, channels)
    queue = av.AudioFifo()
    # Samples that are fit for NumPy as they are pass through the packer untouched.
    fit = ("s16", "s16p", "fltp") if channels == 1 else ("s16",)
    packer = av.AudioResampler(first.format.name if first.format.name in fit else "flt")
    for frame in itertools.chain([first], frames, [None]):
        if frame is not None:
            frame.pts = None
            queue.write(frame)
        if queue.samples >= (first.sample_rate if frame is not None else 1):
            for packed in packer.resample(queue.read()):
                yield packed.to_ndarray().reshape(-1, channels)


def check_shape(rate: object, channels: int) -> None:
    if not isinstance(rate, numbers.Real) or not MIN_RATE <= float(rate) <= MAX_RATE:
        raise UnusableAudioError(
            "sample_rate", f"The sample rate must be {MIN_RATE} to {MAX_RATE} Hz, not {rate!r}."
        )
    most = min(MAX_CHANNELS, int(MAX_SAMPLES_PER_SECOND / float(rate)))
    if channels > most:
        raise UnusableAudioError("channels", f"Audio at {rate} Hz may have up to {most} channels.")


def _as_columns(samples: ArrayLike) -> NDArray[Any]:
    problem = "Samples must be numbers, in one dimension or in two with the channels."
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise InvalidInputError(problem) from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise InvalidInputError(problem)
    if array.ndim == 1 or array.size == 0:
        return array.reshape(-1, 1)
    return array if array.shape[0] >= array.shape[1] else array.T


def as_floats(samples: NDArray[Any]) -> Floats:
    if samples.dtype.kind == "f":
        # The comparison is false for NaN too.
        if not float(np.abs(samples).max(initial=0)) <= 2.0**32:
            raise UnusableAudioError("invalid_samples", "Some samples are NaN or infinite.")
        return samples.astype(np.float32, copy=False)
    # A list of Python integers arrives as int64, but holds 16-bit samples.
    full_scale = 2.0 ** {1: 7, 4: 31}.get(samples.itemsize, 15)
    scaled: Floats = samples.astype(np.float32) / full_scale
    return scaled - 1 if samples.dtype.kind == "u" else scaled


class Resampler:
    """From one rate to 16 kHz, with a column for each channel. It keeps its state between calls."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._channels: list[av.AudioResampler] = []

    def add(self, columns: Floats) -> Floats:
        if self._rate == SAMPLE_RATE or not len(columns):
            return columns
        while len(self._channels) < columns.shape[1]:
            self._channels.append(av.AudioResampler("flt", "mono", SAMPLE_RATE))
        return self._converted([self._as_frame(samples) for samples in columns.T])

    def finish(self) -> Floats:
        """The few samples that are still held."""
        if not self._channels:
            return np.zeros((0, 1), np.float32)
        return self._converted([None] * len(self._channels))

    def _converted(self, frames: Sequence[av.AudioFrame | None]) -> Floats:
        nothing = np.zeros(0, np.float32)
        rows = [
            np.concatenate([nothing, *(out.to_ndarray()[0] for out in channel.resample(frame))])
            for channel, frame in zip(self._channels, frames, strict=True)
        ]
        return np.array(rows).T

    def _as_frame(self, samples: Floats) -> av.AudioFrame:
        row = np.ascontiguousarray(samples, np.float32)[None]
        frame = av.AudioFrame.from_ndarray(row, format="flt", layout="mono")
        frame.sample_rate = self._rate
        return frame


class Downmix:
    """Averages channels, turning over those that are wired backwards and would cancel."""

    def __init__(self) -> None:
        self._covariance: Any = 0.0
        self._signs: Any = 1

    def __call__(self, columns: Floats) -> Floats:
        if columns.shape[1] == 1:
            return columns[:, 0]
        steps = np.diff(columns, axis=0).astype(np.float64)
        self._covariance = self._covariance + steps.T @ steps
        power = self._covariance.diagonal()
        signs = np.where(self._covariance[power.argmax()] < -0.3 * power.max(), -1, 1)
        # The loudest channel may change; the polarity of the mix must not.
        self._signs = signs if (signs * self._signs) @ power >= 0 else -signs
        mixed: Floats = columns @ (self._signs / len(signs)).astype(np.float32)
        return mixed
