"""The commands of `voxveil`. Only the module of the one that runs is imported and built."""

from functools import cache
from importlib import import_module
from typing import Any

from typer import Typer
from typer.main import get_group

from voxveil.cli import commands
from voxveil.cli.research_commands import ResearchGroup


class MainGroup(ResearchGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        self.commands = {
            name: command
            for module in commands.MODULES
            for name, command in _commands_in(module).items()
        }
        return super().list_commands(ctx)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        # Most modules are named after their command.
        for module in sorted(commands.MODULES, key=lambda module: module != cmd_name):
            self.commands.update(_commands_in(module))
            if cmd_name in self.commands:
                break
        return super().get_command(ctx, cmd_name)


@cache
def _commands_in(module: str) -> dict[str, Any]:
    holder = Typer(rich_markup_mode=None, pretty_exceptions_enable=False)
    holder.add_typer(import_module(f"{commands.__name__}.{module}").commands)
    return dict(get_group(holder).commands)
