"""Plays a recording into a Pipecat pipeline, and prints each transcript with its speaker.

    pip install pipecat-ai
    python agent.py call.wav

It needs no account and no network. For a real agent, put a transport in place of `play`, a
speech-to-text service in place of `Stopwatch`, and an LLM after the tagger.
"""

import asyncio
import json
import sys

import soundfile
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames.frames import EndFrame, InputAudioRawFrame, TranscriptionFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.audio.vad_processor import VADProcessor
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.settings import STTSettings
from pipecat.services.stt_service import SegmentedSTTService
from pipecat.utils.time import time_now_iso8601
from pipecat.workers.runner import WorkerRunner
from speaker_tagger import SpeakerTagger

from voxveil import Client

FRAME_SECONDS = 0.02


class Stopwatch(SegmentedSTTService):
    """Stands in for speech-to-text. Its transcript is the length of what it was given."""

    def __init__(self):
        super().__init__(settings=STTSettings(model=None, language=None))

    async def run_stt(self, audio):
        text = f"{len(audio) / 2 / self.sample_rate:.0f} s of audio"
        yield TranscriptionFrame(text, "", time_now_iso8601())


class Printer(FrameProcessor):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, TranscriptionFrame):
            print(json.dumps({"text": frame.text, **frame.metadata}), flush=True)
        await self.push_frame(frame, direction)


async def play(path, rate, worker):
    """At the speed of speech, as a transport would."""
    for block in soundfile.blocks(path, round(FRAME_SECONDS * rate), dtype="int16"):
        await worker.queue_frame(InputAudioRawFrame(block.tobytes(), rate, 1))
        await asyncio.sleep(FRAME_SECONDS)
    await worker.queue_frame(EndFrame())


async def main(path):
    recording = soundfile.info(path)
    if recording.channels != 1 or recording.samplerate not in (8000, 16000):
        sys.exit("Pipecat's voice detector needs mono audio at 8 or 16 kHz.")
    with Client() as client:
        vad = VADProcessor(vad_analyzer=SileroVADAnalyzer(params=VADParams(min_volume=0)))
        pipeline = Pipeline([vad, Stopwatch(), SpeakerTagger(client.gallery()), Printer()])
        params = PipelineParams(audio_in_sample_rate=recording.samplerate)
        worker, runner = PipelineWorker(pipeline, params=params, enable_rtvi=False), WorkerRunner()
        await runner.add_workers(worker)
        await asyncio.gather(runner.run(), play(path, recording.samplerate, worker))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
