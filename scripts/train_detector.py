"""Train the network that tells speech from other sounds. Needs torch and espeak-ng.

Usage: python scripts/train_detector.py DATA MUSIC SOUNDFONT [KIND_OF_SOUND_TO_LEAVE_OUT...]

DATA has speech/background, speech/learners/train, speech/office/train and sounds/train. MUSIC and
SOUNDFONT come from Debian's asterisk-moh-opsound-wav and fluid-soundfont-gm.
After changing any reach here, change BEHIND and AHEAD in detector.py and detector.ts.
"""

import sys
from pathlib import Path

import detector_examples as examples
import numpy as np
import torch
from conditions import coloured_noise, hum
from detector_examples import HOPS, LENGTH
from scipy.special import logit
from torch import nn
from torch.nn import functional

from voxveil.audio.detector import GRAPH, HOP

FRAME, FIRST_BIN, BINS, BANDS = 512, 3, 120, 6
"""From 94 to 3,800 Hz, which a telephone nearly carries."""
PEAK_REACH = (24, 4)
LAYERS = ((1, 1), (2, 2), (4, 4), (8, 8), (12, 0), (3, 0), (1, 0))
"""Each layer's dilation, and how far it looks ahead."""
WIDTH = 64
LIKELY, SURE, SURE_REACH = 0.2, 0.8, (20, 10)
"""A hop is speech if that is likely, and sure for some hop within reach of it."""
SILENT_POWER = 1e-10
CLIPS, STEPS, BATCH = 7000, 8000, 32


def spectra(samples, times):
    """[clips, real and imaginary parts of each bin, hops]."""
    turns = torch.arange(FIRST_BIN, FIRST_BIN + BINS)[:, None] * times % FRAME
    angles = turns.float() * (2 * np.pi / FRAME)
    window = torch.sin(times.float() * (np.pi / FRAME)) ** 2
    basis = torch.cat([angles.cos(), angles.sin()]) * window
    padded = functional.pad(samples[:, None], [(FRAME - HOP) // 2] * 2, "reflect")
    return functional.conv1d(padded, basis[:, None], stride=HOP)


def powers(parts):
    squares = parts * parts
    return squares[:, :BINS] + squares[:, BINS:]


def features(power):
    """The spectrum below the recent peak, so that level plays no part, and how its ripple lasts."""
    total = functional.pad(power.sum(1, keepdim=True), PEAK_REACH)
    peak = functional.max_pool1d(total, sum(PEAK_REACH) + 1, 1)
    logs = torch.log(power / (peak + 1e-20) + 3e-7) / 4 + 2.5
    ripple = logs[:, 2:-2] - (logs[:, :-4] + logs[:, 4:]) / 2
    ripple = ripple[:, : 16 * BANDS]
    earlier = functional.pad(ripple, (3, 0))
    products = torch.cat([ripple * x for x in (ripple, earlier[..., 2:-1], earlier[..., :-3])], 1)
    bands = products.reshape(power.shape[0], 3 * BANDS, 16, -1).sum(2)
    return torch.cat([logs, bands / 2], 1)


def layer(inputs, size=1, dilation=1, ahead=0):
    return nn.Sequential(
        nn.ConstantPad1d(((size - 1) * dilation - ahead, ahead), 0) if size > 1 else nn.Identity(),
        nn.Conv1d(inputs, WIDTH, size, dilation=dilation, bias=False),
        nn.BatchNorm1d(WIDTH),
        nn.ReLU(),
    )


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        # From a buffer, the graph computes its Fourier basis on loading, and need not store it.
        self.register_buffer("times", torch.arange(FRAME))
        self.first = layer(BINS + 3 * BANDS)
        self.layers = nn.ModuleList(layer(WIDTH, 3, *reach) for reach in LAYERS)
        self.last = nn.Conv1d(WIDTH, 1, 1)

    def logits(self, power):
        hidden = self.first(features(power))
        for step in self.layers:
            hidden = hidden + step(hidden)
        return self.last(hidden)[:, 0]

    def forward(self, samples):
        """The chance of speech in each hop. It is 0 for digital silence, and only for that."""
        power = powers(spectra(samples[None], self.times))
        logits = self.logits(power)[None]
        best = functional.max_pool1d(
            functional.pad(logits, SURE_REACH, value=-99), sum(SURE_REACH) + 1, 1
        )
        margin = torch.minimum(logits - float(logit(LIKELY)), best - float(logit(SURE)))
        chance = margin[0, 0].sigmoid().clamp(min=1e-6)
        hops = samples.reshape(-1, HOP)
        centred = hops - hops.mean(1, keepdim=True)
        return chance * ((centred * centred).mean(1) > SILENT_POWER)


def bank(clips):
    """The spectra of clips, each of unit power, in half the memory."""
    times = torch.arange(FRAME)
    each = (spectra(torch.from_numpy(np.float32(clip))[None], times)[0] for clip in clips)
    return [(parts / (parts.square().mean().sqrt() + 1e-9)).bfloat16() for parts in each]


def draw(rng, data, music, soundfont, *without):
    """Speech, its labels, other sounds, and steady backgrounds."""
    folders = ["background"] * 2 + ["learners/train"] * 2 + ["office/train"]
    corpora = [sorted((data / "speech" / folder).glob("*/*.ogg")) for folder in folders]
    kinds = [sorted(kind.iterdir()) for kind in sorted((data / "sounds/train").iterdir())]
    kinds = [clips for clips in kinds if clips[0].parent.name not in map(str, without)]
    # Throats are what is hard to tell from speech.
    throats = ("baby-cry", "dog-bark", "person-sneeze", "rooster")
    kinds += 2 * [clips for clips in kinds if clips[0].parent.name in throats]
    tracks, families = sorted(music.iterdir())[::2], examples.instruments(soundfont)
    makers = (
        *[lambda: examples.everyday_sound(rng, kinds)] * 4,
        *[lambda: examples.synthetic_sound(rng)] * 3,
        *[lambda: examples.tune(rng, families)] * 2,
        lambda: examples.music(rng, tracks),
    )
    voices, labels = zip(
        *(examples.speech(rng, corpora[at % len(corpora)]) for at in range(CLIPS)), strict=True
    )
    others = (examples.other_sound(rng, makers[at % len(makers)]()) for at in range(CLIPS))
    steady = ((coloured_noise if at % 5 else hum)(rng, LENGTH) for at in range(300))
    return bank(voices), torch.tensor(np.array(labels)).float(), bank(others), bank(steady)


def with_high_voices(rng, data, voices, labels, *rest):
    """Once cries have been learnt, a shorter round teaches that a high pitch alone is not one."""
    paths = sorted((data / "speech/background").glob("*/*.ogg"))
    high, flags = zip(*(examples.speech(rng, paths, True) for _ in range(CLIPS // 4)), strict=True)
    return voices + bank(high), torch.cat([labels, torch.tensor(np.array(flags)).float()]), *rest


def uniform(low, high, count=BATCH):
    return low + (high - low) * torch.rand(count, 1, 1)


def some(clips, count=BATCH):
    return torch.stack([clips[at] for at in torch.randint(len(clips), [count]).tolist()])


def microphones():
    """A gain for each bin: a random colour, and for some a telephone's band."""
    colour = functional.interpolate(torch.randn(BATCH, 1, 7), BINS, mode="linear").mT
    hertz = (torch.arange(BINS)[:, None] + FIRST_BIN) * 16000 / FRAME
    low = (uniform(50, 400) / hertz) ** uniform(2, 12) * (uniform(0, 1) < 0.45)
    high = (hertz / uniform(2500, 3800)) ** uniform(6, 30) * (uniform(0, 1) < 0.35)
    return torch.exp(colour * uniform(0, 1.5)) * hertz ** uniform(-1, 1) / (1 + low) / (1 + high)


def batch(voices, labels, others, steady, drawn):
    """Half is speech. Anything may have noise or another sound behind it, or be cut short."""
    chosen = torch.randint(len(voices), [BATCH // 2])
    parts = torch.stack([voices[at] for at in chosen] + [others[at] for at in drawn])
    # A hop more on each side: when in doubt, speech is kept.
    spoken = functional.max_pool1d(labels[chosen], 3, 1, 1)
    wanted = torch.cat([spoken, torch.zeros(BATCH // 2, HOPS)])
    # One gives way to the other, so that a verdict does not outlast its sound.
    at = int(torch.randint(30, HOPS - 30, []))
    for rows in (parts, wanted):
        rows[[0, 1, -1, -2], ..., at:] = rows[[-1, -2, 0, 1], ..., at:]
    for clips, chance, worst_snr in ((steady, 0.65, 0), (others, 0.3, 5)):
        gain = 10 ** (-uniform(worst_snr, 35) / 20) * (uniform(0, 1) < chance)
        parts.addcmul_(some(clips), gain.bfloat16())
    length = (HOPS, HOPS, 120, 60)[torch.randint(4, [])]
    kept = slice(start := int(torch.randint(HOPS - length + 1, [])), start + length)
    return powers(parts[..., kept].float()) * microphones(), wanted[:, kept]


def fit(detector, material, steps, rate):
    torch.set_flush_denormal(True)
    detector.train()
    optimiser = torch.optim.AdamW(detector.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    usual, difficulty = 0.0, torch.full([len(material[2])], 0.1)
    for step in range(steps):
        # Most other sounds are soon easy, so those that were last mistaken come up more often.
        drawn = torch.multinomial(difficulty.clamp(max=0.3) + 0.03, BATCH // 2)
        power, wanted = batch(*material, drawn)
        losses = functional.binary_cross_entropy_with_logits(
            detector.logits(power), wanted, reduction="none"
        ).mean(1)
        difficulty[drawn] = (difficulty[drawn] + losses[BATCH // 2 :].detach()) / 2
        loss = losses.mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        usual += (loss.item() - usual) / min(step + 1, 200)
        if step % 250 == 0:
            print(f"step {step}: loss {usual:.3f}", flush=True)
    return detector.eval()


def export(detector, path=GRAPH):
    torch.onnx.export(
        detector,
        (torch.zeros(10 * HOP),),
        path,
        dynamo=False,
        opset_version=17,
        do_constant_folding=False,
        input_names=["samples"],
        output_names=["speech"],
        dynamic_axes={"samples": {0: "length"}, "speech": {0: "hops"}},
    )


def main(data, *sources):
    material = draw(np.random.default_rng(0), data, *sources)
    torch.manual_seed(0)
    detector = fit(Detector(), material, STEPS, 5e-3)
    material = with_high_voices(np.random.default_rng(1), data, *material)
    export(fit(detector, material, STEPS // 4, 1.5e-3))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
