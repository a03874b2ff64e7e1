"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from voxveil._util.names import clean_name

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Home = Annotated[
    Path | None,
    Option("--home", envvar="VOXVEIL_HOME", help="This device's files and the embedded database."),
]
Models = Annotated[
    Path | None,
    Option("--models", envvar="VOXVEIL_MODELS", help="A folder looked in first, for NAME.onnx."),
]
Server = Annotated[
    str | None,
    Option("--server", envvar="VOXVEIL_SERVER", help="The server's URL. Unset means embedded."),
]
ApiKey = Annotated[
    str | None, Option("--api-key", envvar="VOXVEIL_API_KEY", help="The application's API key.")
]
Database = Annotated[
    str | None, Option("--database", envvar="VOXVEIL_DATABASE", help="A SQLAlchemy URL.")
]
Keys = Annotated[
    Path | None,
    Option("--keys", envvar="VOXVEIL_KEYS", help="A folder of wrapping keys, outside the home."),
]
Model = Annotated[str | None, Option("--model", help="A model's name, or the path of its file.")]
InputDevice = Annotated[
    str | None, Option("--input-device", help="The microphone's number or part of its name.")
]
CaFile = Annotated[
    Path | None,
    Option("--ca-file", envvar="VOXVEIL_CA_FILE", help="Trust these certificates for the server."),
]
Ticket = Annotated[
    str | None,
    Option("--ticket", envvar="VOXVEIL_TICKET", help="A ticket, in place of the API key."),
]
Nonce = Annotated[str | None, Option("--nonce", help="Comes back in the login's token.")]
Name = Annotated[str, Argument(help="The user's name.", callback=clean_name)]  # as it was typed
