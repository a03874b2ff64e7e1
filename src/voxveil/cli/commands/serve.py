"""serve."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from voxveil.cli import options
from voxveil.cli.output import show

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, Option(help="Any but loopback needs TLS and --name.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    workers: Annotated[int, Option(min=1)] = 1,
    name: Annotated[
        list[str] | None, Option(help="A host name by which devices reach it. Repeatable.")
    ] = None,
    issuer: Annotated[str | None, Option(help="The tokens' iss. By default, its URL.")] = None,
    tls_cert: Annotated[Path | None, Option(help="The certificate chain, in PEM.")] = None,
    tls_key: Annotated[Path | None, Option(help="The certificate's private key.")] = None,
    behind_proxy: Annotated[
        bool, Option("--behind-proxy", help="A proxy in front of it provides TLS.")
    ] = False,
    allow_scheme: Annotated[
        list[str] | None, Option(help="Also allow this research scheme. Repeatable.")
    ] = None,
    allow_model: Annotated[
        list[str] | None, Option(help="Also allow this model, by name or file. Repeatable.")
    ] = None,
    outdated_model: Annotated[
        list[str] | None,
        Option(help="Allow this model, and ask its users to enrol again. Repeatable."),
    ] = None,
    idle_days: Annotated[int, Option(min=1, help="Unused credentials expire after this.")] = 1096,
    rate: Annotated[
        float, Option(min=0.01, help="Requests a second for each key or ticket, in each worker.")
    ] = 1000,
    ray: Annotated[
        str | None, Option(envvar="VOXVEIL_RAY", help="Hold gallery shards on this Ray cluster.")
    ] = None,
    home: options.Home = None,
    database: options.Database = None,
    keys: options.Keys = None,
    as_json: options.Json = False,
) -> None:
    """Run the HTTP server. It needs no speaker model."""
    from voxveil.server.http import serving
    from voxveil.server.policy import DAY, Policy

    listener = serving.Listener(host, port, workers, tls_cert, tls_key, behind_proxy)
    policy = Policy(
        server_names=listener.server_names(name or []),
        issuer=issuer or listener.issuer(name or []),
        schemes=tuple(allow_scheme or ()),
        models=tuple(allow_model or ()),
        outdated=tuple(outdated_model or ()),
        ray_address=ray,
        idle_seconds=idle_days * DAY,
    )
    settings = serving.WorkerSettings(policy, rate, home, database, keys)
    serving.prepare(settings)
    text = f"Starting on {host}, port {port}. Tokens name the issuer {policy.issuer}."
    show({"host": host, "port": port, "issuer": policy.issuer}, text, as_json=as_json)
    serving.serve(listener, settings)
