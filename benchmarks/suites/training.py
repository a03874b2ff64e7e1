"""Fitting mixtures beside scikit-learn, cepstra beside Kaldi's, and the built-in models' speed."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import kaldi_native_fbank as kaldi
import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.harness import SPEECH, Row, median_ms
from voxveil.audio.decode import SAMPLE_RATE
from voxveil.audio.speech import Speech, read_speech
from voxveil.features.mfcc import Mfcc
from voxveil.lab.corpus import speaker_folder
from voxveil.models.gmm import fit_gmm
from voxveil.models.gmm_ubm import centred_cepstra
from voxveil.models.loading import load_model

MIXTURES = (
    (10_000, 32, "diag"),
    (100_000, 32, "diag"),
    (50_000, 128, "diag"),
    (30_000, 32, "full"),
)
MEASURED_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
in_a_megabyte = 2**20 if sys.platform == "darwin" else 2**10
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / in_a_megabyte)
"""


def rows() -> Iterator[Row]:
    speakers = speaker_folder(SPEECH / "background")
    speeches = [read_speech(paths[0], min_seconds=0) for paths in speakers.values()]
    frames = np.random.default_rng(0).permutation(np.vstack([*map(centred_cepstra, speeches)]))
    for count, components, covariance in MIXTURES:
        yield mixture_row(frames[:count] / frames.std(axis=0), components, covariance)
    samples = np.concatenate([speech.samples for speech in speeches[:12]])
    for seconds in (5, 50):
        yield from recording_rows(Speech(samples[: seconds * SAMPLE_RATE], seconds))
    yield from command_rows([paths for paths in speakers.values() if len(paths) >= 20])


def mixture_row(frames, components, covariance) -> Row:
    """The peer runs to its own default end. We then run until our likelihood is at least its."""
    started = time.process_time()
    peer = GaussianMixture(components, covariance_type=covariance, random_state=0).fit(frames)
    theirs = time.process_time() - started
    goal = peer.score(frames)
    fit = partial(fit_gmm, components=components, full=covariance == "full", iterations=1000)
    for tolerance in 1e-3 / 2.0 ** np.arange(10):
        started = time.process_time()
        gmm = fit(frames, tolerance=tolerance)
        ours = time.process_time() - started
        if gmm.log_likelihoods(frames).mean() >= goal:
            feature = f"UBM at equal likelihood, {components} {covariance}, {len(frames):,} frames"
            return Row(feature, "Python", ours, "s", "scikit-learn", theirs, at_most=0.5)
    raise RuntimeError(f"EM never reached scikit-learn's likelihood of {goal}.")


def recording_rows(speech: Speech) -> Iterator[Row]:
    options = kaldi.MfccOptions()
    options.frame_opts.dither, options.frame_opts.frame_length_ms = 0, 20
    options.mel_opts.num_bins = 26
    as_list = speech.samples.tolist()

    def kaldi_cepstra():
        extractor = kaldi.OnlineMfcc(options)
        extractor.accept_waveform(SAMPLE_RATE, as_list)
        return [extractor.get_frame(at) for at in range(extractor.num_frames_ready)]

    ours, theirs = median_ms(partial(Mfcc(), speech.samples), kaldi_cepstra, runs=7)
    yield Row(f"MFCCs of {speech.seconds} s", "Python", ours, "ms", "kaldi-native-fbank", theirs)
    ours, theirs = median_ms(
        partial(load_model("ivector").probe, speech),
        partial(load_model("campplus", threads=1).probe, speech),
        runs=3,
    )
    yield Row(f"ivector embedding of {speech.seconds} s", "Python", ours, "ms", "campplus", theirs)


def command_rows(voices: list[list[Path]]) -> Iterator[Row]:
    for speakers, each in ((12, 4), (24, 20)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "speech")
            for paths in voices[:speakers]:
                (speaker := folder / paths[0].parent.name).mkdir(parents=True)
                for path in paths[:each]:
                    (speaker / path.name).symlink_to(path.resolve())
            for kind in ("gmm", "ivector --no-augment"):
                train = ["train", *kind.split(), folder, "--out", Path(scratch, "model.npz")]
                train += ["--far", "0.2"]  # at the default rate, so few speakers may be refused
                command = [sys.executable, "-c", MEASURED_CHILD, sys.executable, "-m", "voxveil"]
                seconds, megabytes = map(float, subprocess.check_output(command + train).split())
                feature = f"train {kind}, {speakers * each} recordings"
                yield Row(feature, "command line", seconds, "s")
                yield Row(f"{feature}, peak memory", "command line", megabytes, "MB", at_most=1000)
