"""demo."""

from dataclasses import asdict

import typer

from voxveil.cli import options
from voxveil.cli.output import progress_bars, remark, show, table

commands = typer.Typer()


@commands.command()
def demo(
    model: options.Model = None, models: options.Models = None, as_json: options.Json = False
) -> None:
    """See a private login at work. It needs no files or microphone, and stores nothing."""
    from voxveil.demo import run_demo

    with progress_bars() as progress:
        result = run_demo(model, folder=models, progress=progress)
    if result.fallback_reason:
        remark(result.fallback_reason)
        remark(f"This demo alone falls back to the built-in {result.model}, a much weaker model.\n")
    if result.no_replay_reason:
        remark(f"The spoken prompt is left out of this demo. {result.no_replay_reason}\n")
    stores = [
        (side, what, f"{size:,}")
        for side, sizes in (("device", result.device_bytes), ("server", result.server_bytes))
        for what, size in sizes.items()
    ]
    text = [
        f"A private voice login with the model {result.model}. The voices are synthetic.",
        table(["Step", "Outcome"], [(step.description, step.outcome) for step in result.steps]),
        table(["Side", "Stores", "Bytes"], stores),
        "The server stores nothing that depends on the voice. The device cannot open its own\n"
        "voiceprint without the server's seed. The protocol has had no independent audit.",
    ]
    show(asdict(result), "\n\n".join(text), as_json=as_json)
    raise typer.Exit(0 if result.as_expected else 1)
