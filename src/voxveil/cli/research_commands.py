"""Commands that research methods bring. Each is imported only to run it or to list it."""

from contextlib import suppress
from typing import Any, ClassVar

from typer.core import TyperGroup
from typer.main import get_command

from voxveil._util.registries import load_entry
from voxveil.errors import InvalidInputError


class _Group(TyperGroup):
    locations: ClassVar[dict[str, str]]

    def list_commands(self, ctx: Any) -> list[str]:
        names = super().list_commands(ctx)
        for name, location in self.locations.items():
            with suppress(InvalidInputError):
                load_entry(name, location)
                names.append(name)
        return names

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in self.locations:
            return get_command(load_entry(cmd_name, self.locations[cmd_name]))
        return super().get_command(ctx, cmd_name)


class ResearchGroup(_Group):
    locations: ClassVar = {"reproduce": "voxveil.research.reproduction.command:command"}


class TrainGroup(_Group):
    locations: ClassVar = {"fmpm": "voxveil.research.fmpm_caes.command:command"}
