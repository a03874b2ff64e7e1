"""Thresholds, from trials between speakers that training never heard.

The impostor who matters stands at the owner's own microphone, so both sides of a trial go
through the same channel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress
from voxveil.audio.speech import Speech
from voxveil.lab.acoustics import Channel
from voxveil.lab.metrics import eer, safe_threshold, threshold_for_far
from voxveil.lab.training.clips import CLIPS_TO_ENROLL, Voice
from voxveil.lab.trials import ENROLLMENT_CLIPS, Flags
from voxveil.models.channel_penalty import ChannelPenalty
from voxveil.models.contract import SpeakerModel
from voxveil.models.lda import unit
from voxveil.models.plda import Plda

TEST_CLIPS = 2
LOWEST_LIKELIHOOD_RATIO = 0.05
"""Frames that suit a speaker's mixture and the UBM alike score zero, and must not pass."""

# All were chosen on background speakers, with channels that the thresholds had not met.
_FREE_MISMATCH = 1.2  # times the median
_CLEAR_EXCESS, _SLOPE_MARGIN = 0.4, 2
# In standard deviations of the impostors' scores.
_LEAST_SLOPE, _NORMALISED_SLOPE, _UNMEASURED_SLOPE = 2, 4, 8

Score = Callable[[Floats, Floats], float]
Measures = dict[str, float]


@dataclass(frozen=True)
class _Condition:
    """What one channel makes of the speech."""

    templates: list[Floats] = field(default_factory=list)
    mismatches: list[float] = field(default_factory=list)
    probes: list[Floats] = field(default_factory=list)

    def scores(self, score: Score) -> Floats:
        """One row a template."""
        return np.array([[score(each, probe) for probe in self.probes] for each in self.templates])


@dataclass(frozen=True)
class HeldOutTrials:
    """The speech as it was recorded comes first, then the same through each channel."""

    conditions: Sequence[_Condition]
    is_target: Flags
    speakers: int

    @classmethod
    def collect(
        cls,
        model: SpeakerModel,
        voices: Sequence[Voice],
        channels: Sequence[Channel],
        rng: np.random.Generator,
        progress: Progress,
        penalty: ChannelPenalty | None = None,
    ) -> HeldOutTrials:
        """With a penalty, which the model itself must lack, each enrolment is measured for it."""
        conditions = [_Condition() for _ in range(1 + len(channels))]
        owners, tested = list[int](), list[int]()
        # Short enrolments score lower, so they would set the threshold too low for full ones.
        third_best = sorted(voice.clips for voice in voices)[-3]
        needed = min(max(third_best, CLIPS_TO_ENROLL), ENROLLMENT_CLIPS + 1)
        for number, voice in enumerate(voices):
            enrolled = needed - 1 if voice.clips >= needed else 0
            clips = voice.read(enrolled + TEST_CLIPS)
            owners += [number] * bool(enrolled)
            tested += [number] * (len(clips) - enrolled)
            for condition, channel in zip(conditions, [None, *channels], strict=True):
                probes = [model.probe(_heard(clip, channel, rng)) for clip in clips]
                if enrolled:
                    condition.templates.append(model.template(probes[:enrolled]))
                if enrolled and penalty:
                    frames = np.concatenate(probes[:enrolled])
                    condition.mismatches.append(penalty.mismatch(frames))
                condition.probes.extend(probes[enrolled:])
            progress("Setting the threshold", number + 1, len(voices))
        return cls(conditions, np.equal.outer(owners, tested), len(voices))

    def calibrate(
        self, score: Score, far: float, lowest: float, highest: float = np.inf
    ) -> tuple[float, Measures]:
        """A threshold that holds as recorded and over the channels, and the errors there."""
        scores = np.array([condition.scores(score) for condition in self.conditions])
        threshold = max(self._as_recorded(scores, far), self._shared(scores, far), lowest)
        return self._measured(scores, min(threshold, highest), far)

    def calibrated_penalty(
        self,
        score: Score,
        penalty: ChannelPenalty,
        far: float,
        lowest: float,
        *,
        normalised: bool = False,
    ) -> tuple[ChannelPenalty, float, Measures]:
        """The same, with a penalty sized to take back what the channels give to impostors.

        Scores that a cohort has `normalised` are too high only on channels that the cohort lacks.
        The penalty must then be steeper, and the threshold is set after it.
        """
        scores = np.array([condition.scores(score) for condition in self.conditions])
        mismatches = np.array([condition.mismatches for condition in self.conditions])
        allowance = _FREE_MISMATCH * max(float(np.median(mismatches[0])), 1e-3)
        penalty = replace(penalty, allowance=allowance)
        least = _NORMALISED_SLOPE if normalised else _LEAST_SLOPE
        slope = self._slope(scores, np.vectorize(penalty.excess)(mismatches), least)
        penalty = replace(penalty, slope=slope)
        lowered = scores - np.vectorize(penalty.deduction)(mismatches)[..., None]
        # Plain scores make it hold for the enrolments that lose nothing.
        recorded = self._as_recorded(lowered if normalised else scores, far)
        threshold = max(recorded, self._shared(lowered, far), lowest)
        return penalty, *self._measured(lowered, threshold, far)

    def calibrated_plda(self, plda: Plda, far: float) -> tuple[Plda, Measures]:
        def score(template: Floats, probe: Floats) -> float:
            return float(plda.scores(plda.project(template), plda.project(probe)))

        threshold, measures = self.calibrate(score, far, plda.threshold)
        return replace(plda, threshold=threshold), measures

    def mean_voice_score(self) -> float:
        """The best cosine against a template of an average of other speakers.

        The average is over all of them, or over either side of their leading axis, which is
        roughly that of the men or of the women.
        """
        recorded, best = self.conditions[0], -1.0
        for template, own in zip(recorded.templates, self.is_target, strict=True):
            others = np.array(recorded.probes)[~own]
            centred = others - others.mean(axis=0)
            side = np.linalg.svd(centred, full_matrices=False).U[:, 0] > 0
            means = np.array([part.mean(axis=0) for part in (others, others[side], others[~side])])
            best = max(best, float(np.max(unit(means) @ template)))
        return best

    def _slope(self, scores: Floats, excesses: Floats, least: float) -> float:
        """How fast an enrolment's impostors gain as its excess grows, with a margin."""
        recorded, clear = scores[0, ~self.is_target], excesses > _CLEAR_EXCESS
        if not clear.any():
            return _UNMEASURED_SLOPE * float(recorded.std())
        gains = scores.mean(axis=2, where=~self.is_target) - recorded.mean()
        usual = float(np.median(gains[clear] / excesses[clear]))
        return max(_SLOPE_MARGIN * usual, least * float(recorded.std()))

    def _as_recorded(self, scores: Floats, far: float) -> float:
        return safe_threshold(scores[0, ~self.is_target], far, speakers=self.speakers)

    def _shared(self, scores: Floats, far: float) -> float:
        """The channels are harsher than most real ones, which is their margin."""
        return threshold_for_far(scores[1:, ~self.is_target], far) if len(scores) > 1 else -np.inf

    def _measured(self, scores: Floats, threshold: float, far: float) -> tuple[float, Measures]:
        measures = {"target_far": far, "held_out_speakers": float(self.speakers)}
        for prefix, group in (("", scores[:1]), ("channels_", scores[1:])):
            if len(group):
                own, others = group[:, self.is_target], group[:, ~self.is_target]
                measures[f"{prefix}eer"] = eer(own, others)
                measures[f"{prefix}far"] = float(np.mean(others >= threshold))
                measures[f"{prefix}frr"] = float(np.mean(own < threshold))
        return float(threshold), measures


def _heard(clip: Speech, channel: Channel | None, rng: np.random.Generator) -> Speech:
    return Speech(channel(clip.samples, rng), clip.seconds) if channel else clip
