"""The files that a run writes."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from voxveil._util.files import replacing, storage_errors, try_writing
from voxveil.errors import InvalidInputError
from voxveil.lab.evaluation import Evaluation

_LINES_AT_ONCE = 50_000
_FALLS_APART = re.compile(r'[\s"]')


def followed(path: Path | str) -> Path:
    """The file behind any links, which is the one to replace. `Path.resolve` may fail on a loop."""
    return Path(os.path.realpath(path))


def check_outputs(outputs: Iterable[Path | None], *, inputs: Iterable[Path | str | None]) -> None:
    """Refuse, before a long run, a file that cannot be written or would replace another."""
    taken = {followed(path) for path in inputs if path}
    for path in filter(None, outputs):
        if (real := followed(path)) in taken:
            raise InvalidInputError(f"{path} is named twice, and writing it would lose the first.")
        taken.add(real)
        with storage_errors("write", path):
            with suppress(FileNotFoundError):
                if not stat.S_ISREG(path.stat().st_mode):
                    raise InvalidInputError(f"{path} is not an ordinary file.")
            try_writing(next(parent for parent in real.parents if parent.exists()), size=4)


def write_scores(evaluation: Evaluation, path: Path) -> None:
    """One `enrol test score label` line a trial."""
    trials, labels = evaluation.trials, ("nontarget", "target")
    names = [_field(side.name) for side in trials.sides]
    columns = trials.enroll, trials.test, evaluation.scores, trials.is_target
    with replacing(followed(path)) as file:
        for start in range(0, len(trials), _LINES_AT_ONCE):
            rows = zip(*(c[start : start + _LINES_AT_ONCE].tolist() for c in columns), strict=True)
            lines = [f"{names[e]} {names[t]} {s:.9g} {labels[same]}\n" for e, t, s, same in rows]
            file.write("".join(lines).encode(errors="surrogateescape"))


def _field(name: str) -> str:
    """Quoted, as in a CSV file, where it would fall apart, and never a spreadsheet's formula."""
    if name.lstrip().startswith(("=", "+", "-", "@")):
        name = f"./{name}"
    return '"' + name.replace('"', '""') + '"' if not name or _FALLS_APART.search(name) else name
