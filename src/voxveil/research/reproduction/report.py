"""Tables, plots and notes of one reproduction, saved as `report.md`, `results.json` and PNGs."""

import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from voxveil._util.extras import needs_extra
from voxveil._util.files import write_private
from voxveil.lab.training.output import require_room

with needs_extra("research"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_REPORT_BYTES = 2 << 20

Cell = str | int | float | None


def cell_text(cell: Cell) -> str:
    """Four significant digits at most, and a dash where there is no value."""
    if cell is None:
        return "–"
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int) or 1000 <= abs(cell) < 1e7:
        return f"{cell:,.0f}"
    return f"{cell:.4g}" if 1e-3 <= abs(cell) < 1000 or cell == 0 else f"{cell:.1e}"


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str

    def text_rows(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row] for row in self.rows]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.text_rows()]
        escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
        return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


class Report:
    """Collects results in the order in which they are to be read. Only `save` writes them."""

    def __init__(self, method: str, folder: Path) -> None:
        require_room(folder, _REPORT_BYTES)
        self.method = method
        self.folder = folder
        self.tables: list[Table] = []
        self.figures: dict[str, bytes] = {}
        self._paragraphs = [f"# {method}, reproduced"]

    def text(self, paragraph: str) -> None:
        self._paragraphs.append(paragraph)

    def table(
        self, title: str, header: Sequence[str], rows: Iterable[Sequence[Cell]], note: str = ""
    ) -> None:
        table = Table(title, list(header), [list(map(_plain, row)) for row in rows], note)
        self.tables.append(table)
        self._paragraphs += [f"## {title}", table.markdown(), note]

    @contextmanager
    def figure(
        self, name: str, title: str, columns: int = 1, note: str = ""
    ) -> Iterator[list[Axes]]:
        """Draw on the yielded axes. Grids and legends are added, and it becomes `name`.png."""
        figure = Figure(figsize=(2 + 4.4 * columns, 4.2), layout="constrained")
        panels = list(figure.subplots(1, columns, squeeze=False)[0])
        yield panels
        figure.suptitle(title)
        for panel in panels:
            if not panel.images:
                panel.grid(alpha=0.25)
            if panel.get_legend() is None and panel.get_legend_handles_labels()[0]:
                panel.legend(fontsize="small")
        figure.savefig(png := io.BytesIO(), format="png", dpi=110)
        self.figures[f"{name}.png"] = png.getvalue()
        self._paragraphs += [f"## {title}", f"![{title}]({name}.png)", note]

    def results(self) -> dict[str, object]:
        return {
            "format": FORMAT_VERSION,
            "method": self.method,
            "tables": [asdict(table) for table in self.tables],
            "figures": list(self.figures),
        }

    def save(self) -> None:
        for name, png in self.figures.items():
            write_private(self.folder / name, png)
        page = "\n\n".join(filter(None, self._paragraphs)) + "\n"
        write_private(self.folder / "report.md", page.encode())
        write_private(self.folder / "results.json", json.dumps(self.results(), indent=1).encode())


def _plain(cell: object) -> Cell:
    """The cell as JSON can hold it."""
    value = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)
