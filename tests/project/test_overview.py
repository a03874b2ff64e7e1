"""What the README and the architecture page say of the demo, the accuracy and the public API."""

import re
from importlib import import_module

import voxveil
from support.docs import blocks_of
from support.environment import ROOT, run_voxveil

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def rows(page, heading):
    """The cells of the first table under the heading."""
    section = (ROOT / page).read_text().split(f"## {heading}\n")[1]
    table = re.search(r"^(\|.*\n)+", section, re.MULTILINE)[0]
    return [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]


def test_the_readme_shows_what_the_demo_prints(model_folder, prompt_models):
    def fixed(text):
        return re.sub(r"read \d{9}", "read the digits", text)

    assert fixed(run_voxveil("demo").stdout).startswith(fixed(blocks_of("README.md", "text")[0][1]))


def test_the_readme_quotes_the_accuracy_page_with_its_worst_rows():
    rates = rows("docs/accuracy.md", "Error rates")
    measured = [[cell.split(" (")[0] for cell in row] for row in rates]
    quoted = rows("README.md", "Accuracy")
    assert all(row in measured for row in quoted)
    for column in (2, 3):
        assert max(measured, key=lambda row: float(row[column].rstrip("%"))) in quoted


def public_names():
    return {
        f"{module.strip('`')}.{name}"
        for module, names in rows("docs/architecture.md", "Public API")
        for name in re.findall(r"`(.+?)`", names)
    }


def test_every_public_name_exists():
    assert public_names() >= {f"voxveil.{name}" for name in voxveil.__all__}
    for module, _, name in (each.rpartition(".") for each in public_names()):
        assert hasattr(import_module(module), name), (module, name)


def test_examples_import_only_public_names():
    for path in [*PAGES, *ROOT.glob("examples/plugin/voxveil_example/*.py")]:
        for module, names in re.findall(r"from (voxveil[\w.]*) import ([\w, ]+)", path.read_text()):
            imported = {f"{module}.{name}" for name in names.split(", ")}
            assert module == "voxveil.errors" or imported <= public_names(), path
