"""A Pipecat processor that says who spoke each transcript. Put it after speech-to-text.

    Pipeline([transport.input(), vad, stt, SpeakerTagger(Client().gallery("home")), ...])

A name is a hint, not a login: a recording of somebody's voice gets their name too.
"""

from loguru import logger
from pipecat.frames.frames import (
    InputAudioRawFrame,
    TranscriptionFrame,
    VADUserStoppedSpeakingFrame,
)
from pipecat.processors.frame_processor import FrameProcessor

from voxveil import VoxveilError


class SpeakerTagger(FrameProcessor):
    """Sets `speaker` and `guest` in each transcript's `metadata`. Both are None if in doubt."""

    def __init__(self, gallery):
        super().__init__()
        self._gallery, self._live = gallery, None
        self._turns = []
        self._now = self._tagged_until = self._stopped_at = 0.0
        self._last_speaker = None, None

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, InputAudioRawFrame):
            await self._hear(frame)
        elif isinstance(frame, VADUserStoppedSpeakingFrame):
            self._stopped_at, self._last_speaker = self._now, self._speaking()
        elif isinstance(frame, TranscriptionFrame):
            frame.metadata["speaker"], frame.metadata["guest"] = self._speaker_of_transcript()
        await self.push_frame(frame, direction)

    async def cleanup(self):
        await super().cleanup()
        if self._live:
            await self._live.aclose()

    async def _hear(self, frame):
        self._live = self._live or self._gallery.stream(
            frame.sample_rate, channels=frame.num_channels
        )
        self._now += frame.num_frames / frame.sample_rate
        try:
            self._turns += await self._live.afeed(frame.audio)
        except VoxveilError as error:  # the call goes on without names
            logger.warning("{}", error)

    def _speaking(self):
        return (self._live.speaker, self._live.guest) if self._live else (None, None)

    def _speaker_of_transcript(self):
        """A transcript may come after somebody else has begun, so it ends where speech stopped."""
        since, stopped = self._tagged_until, self._stopped_at > self._tagged_until
        self._tagged_until = until = self._stopped_at if stopped else self._now
        people = {(t.speaker, t.guest) for t in self._turns if t.end > since and t.start < until}
        people.add(self._last_speaker if stopped else self._speaking())
        people.discard((None, None))
        self._turns = [turn for turn in self._turns if turn.end > until]
        return people.pop() if len(people) == 1 else (None, None)
