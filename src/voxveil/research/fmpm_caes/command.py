"""`voxveil train fmpm`."""

from functools import partial
from pathlib import Path
from typing import Annotated, cast

from typer import Option, Typer

from voxveil.cli.commands.train import Far, Folder, Notes, Out, Seed, show_trained, train_and_save
from voxveil.cli.options import Json
from voxveil.cli.output import remark

command = Typer(add_completion=False, rich_markup_mode=None)


@command.command()
def fmpm(
    folder: Folder,
    out: Out,
    optimiser: Annotated[str, Option(help="eeho, eeho-published, mgwo or random.")] = "eeho",
    classifier: Annotated[str, Option(help="dnn or gmm.")] = "dnn",
    loss: Annotated[str, Option(help="The DNN's: cross-entropy or squared.")] = "cross-entropy",
    generations: Annotated[int, Option(help="How long to search.")] = 20,
    population: Annotated[int, Option(help="Candidates in a generation, in sixes.")] = 30,
    watermark: Annotated[Path | None, Option(help="A picture for caes to mark with.")] = None,
    far: Far = 0.01,
    notes: Notes = "",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Search for an FMPM model, for the caes scheme. Run it again to resume a stopped search."""
    from voxveil.lab.training.settings import Settings
    from voxveil.research.fmpm_caes.dnn import Loss
    from voxveil.research.fmpm_caes.optimisers import Budget
    from voxveil.research.fmpm_caes.training import Recipe, train_fmpm
    from voxveil.research.fmpm_caes.training.design import ClassifierKind

    budget, checkpoint = Budget(generations, population), Path(f"{out}.checkpoint")
    recipe = Recipe(optimiser, cast(ClassifierKind, classifier), cast(Loss, loss), budget)
    trainer = partial(train_fmpm, recipe=recipe, watermark=watermark, checkpoint=checkpoint)
    try:
        trained = train_and_save(trainer, folder, out, Settings(out.stem, notes, far, seed))
    except KeyboardInterrupt:
        remark("Stopped. Run the same command again to go on with the search.")
        raise
    checkpoint.unlink(missing_ok=True)
    found = trained.found
    remark(f"The search chose {found.design}.")
    remark(f"Its validation cost went from {found.curve[0]:.4f} to {found.curve[-1]:.4f}.")
    curves = {"curve": found.curve, "weights_curve": found.weights_curve}
    show_trained(trained, out, as_json, design=str(found.design), **curves)
