"""`voxveil train`."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option, Typer

from voxveil.cli.options import Json, Model, Models
from voxveil.cli.output import progress_bars, remark, show
from voxveil.cli.research_commands import TrainGroup

if TYPE_CHECKING:
    from voxveil.lab.training.settings import Settings, Trained

Result = TypeVar("Result", bound="Trained")

commands = Typer()
train = Typer(
    cls=TrainGroup, no_args_is_help=True, help="Train a speaker model on a folder of speech."
)
commands.add_typer(train, name="train")

Folder = Annotated[Path, Argument(help="Speech, with one subfolder a speaker.")]
Out = Annotated[Path, Option(help="The file to write, such as office.npz.")]
Far = Annotated[float, Option(help="The false-accept rate to set the threshold for.")]
Augment = Annotated[
    bool, Option(help="Simulate other rooms and microphones, in training and for the threshold.")
]
Notes = Annotated[str, Option(help="For the card: the speech's source, and the model's use.")]
Seed = Annotated[int, Option(min=0, help="Fixes every random choice.")]


class Covariance(StrEnum):
    DIAGONAL = "diagonal"
    FULL = "full"


class Enrollment(StrEnum):
    MAP = "map"
    EM = "em"


@train.command()
def gmm(
    folder: Folder,
    out: Out,
    components: Annotated[int, Option(help="Gaussians in the mixture.")] = 64,
    covariance: Annotated[Covariance, Option(help="Of each Gaussian.")] = Covariance.DIAGONAL,
    enrolment: Annotated[Enrollment, Option(help="How a speaker is fitted.")] = Enrollment.MAP,
    far: Far = 0.01,
    augment: Annotated[bool, Option(help="Fit the UBM on simulated channels too.")] = False,
    notes: Notes = "",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a GMM-UBM model, for the masked-gmm scheme."""
    from voxveil.lab.training.gmm import train_gmm
    from voxveil.lab.training.settings import Settings

    trainer = partial(
        train_gmm,
        components=components,
        full=covariance is Covariance.FULL,
        enrolment=enrolment.value,
        augment=augment,
    )
    show_trained(
        train_and_save(trainer, folder, out, Settings(out.stem, notes, far, seed)), out, as_json
    )


@train.command()
def ivector(
    folder: Folder,
    out: Out,
    components: Annotated[
        int | None, Option(help="Gaussians in each UBM: up to 128 if unset.")
    ] = None,
    rank: Annotated[int | None, Option(help="Length of each i-vector: up to 120 if unset.")] = None,
    far: Far = 0.01,
    augment: Augment = True,
    notes: Notes = "",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train an i-vector model with its PLDA, for any scheme that takes embeddings."""
    from voxveil.lab.training.ivector import train_ivector
    from voxveil.lab.training.settings import Settings

    trainer = partial(train_ivector, components=components, rank=rank, augment=augment)
    show_trained(
        train_and_save(trainer, folder, out, Settings(out.stem, notes, far, seed)), out, as_json
    )


@train.command()
def plda(
    folder: Folder,
    out: Out,
    model: Model = None,
    models: Models = None,
    far: Far = 0.01,
    augment: Augment = True,
    notes: Notes = "",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a PLDA for another model's embeddings, to score a gallery with."""
    from voxveil.cards import DEFAULT_MODEL
    from voxveil.lab.training.plda import train_plda
    from voxveil.lab.training.settings import Settings
    from voxveil.models.loading import load_model

    with progress_bars() as progress:
        embedder = load_model(model or DEFAULT_MODEL, folder=models, progress=progress)
    trainer = partial(train_plda, model=embedder, augment=augment)
    show_trained(
        train_and_save(trainer, folder, out, Settings(out.stem, notes, far, seed)), out, as_json
    )


def train_and_save(
    trainer: Callable[..., Result], folder: Path, out: Path, settings: Settings
) -> Result:
    from voxveil._util.files import write_private
    from voxveil.lab.corpus import speaker_folder
    from voxveil.lab.training.output import check_model_output

    speakers = speaker_folder(folder)
    check_model_output(out)
    with progress_bars() as progress:
        trained = trainer(speakers, settings, progress=progress)
    write_private(out, trained.file.to_bytes())
    return trained


def show_trained(trained: Trained, out: Path, as_json: bool, **more: object) -> None:
    for path, reason in trained.unusable.items():
        remark(f"Left out {path}: {reason}")
    card, rates = trained.file.card, trained.file.card.measures
    lines = [
        f"Wrote {out}. Its threshold is {card.threshold:.3f}, "
        f"from {rates['held_out_speakers']:.0f} speakers left out of training."
    ]
    for prefix, title in (("", "As recorded"), ("channels_", "On simulated channels")):
        if f"{prefix}eer" in rates:
            lines.append(
                f"{title}: EER {rates[f'{prefix}eer']:.1%}, false accepts "
                f"{rates[f'{prefix}far']:.2%}, false rejects {rates[f'{prefix}frr']:.1%}."
            )
    if "channels_eer" not in rates:
        lines.append("With --no-augment, the threshold holds only for recordings made like these.")
    result = card.model_dump() | {"file": str(out), "unusable": list(map(str, trained.unusable))}
    show(result | more, "\n".join(lines), as_json=as_json)
