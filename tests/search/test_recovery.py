"""Every recovery, made by typing only what the messages advise."""

import re
import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

from support.galleries import numbered
from voxveil.cli.app import app
from voxveil.errors import VoxveilError

NAME = "our home"


@pytest.fixture
def run(tmp_path, database, cheap_passphrases):
    def run_on(device, *words, database=database):
        env = {"VOXVEIL_HOME": str(tmp_path / device), "VOXVEIL_DATABASE": database}
        env["VOXVEIL_PASSPHRASE"] = "a long passphrase"
        return CliRunner().invoke(app, ["gallery", *words], "y\n", env, catch_exceptions=False)

    return run_on


@pytest.fixture
def recover(run):
    """Follows the advice until the job works. Returns what it typed."""

    def follow(device, file, job=("list",), **where):
        typed, words = [], (first := [*job, "--gallery", NAME])
        for _ in range(8):
            try:
                run(device, *words, **where)
            except VoxveilError as error:
                possible = [words for words in advice(str(error)) if file or "FILE" not in words]
                typed.append(" ".join(possible[0][:-2]))
                words = [file if word == "FILE" else word for word in possible[0]]
            else:
                if words is first:
                    return typed
                words = first
        pytest.fail(f"The messages go round in a circle: {typed}")

    return follow


@pytest.fixture
def owner(device, vectors):
    gallery = device().gallery(NAME)
    gallery.add_embeddings(numbered(3), vectors[:3])
    return gallery


@pytest.fixture
def export(run, tmp_path):
    def write(name="home.key"):
        run("first", "export-key", file := str(tmp_path / name), "--gallery", NAME)
        return file

    return write


@pytest.fixture
def adding(tmp_path, vectors):
    np.savez(tmp_path / "new.npz", names=["new"], vectors=vectors[:1])
    return "import", str(tmp_path / "new.npz")


def advice(message):
    return [shlex.split(words) for words in re.findall(r"`voxveil gallery ([^`]+)`", message)]


def test_a_restore(owner, export, back_up, recover):
    restore = back_up()
    owner.remove("voice 0")
    file = export()
    restore()
    assert recover("first", file) == ["trust"]
    assert recover("new", file) == ["import-key FILE", "import-key FILE --trust"]
    assert owner.names() == numbered(3)


def test_a_restore_from_before_a_new_key(owner, export, back_up, recover):
    restore, file = back_up(), export()
    owner.rekey()
    restore()
    assert recover("first", file) == ["import-key FILE", "import-key FILE --trust"]
    assert owner.names() == numbered(3)


def test_a_new_key(owner, export, recover):
    assert recover("second", export("old.key")) == ["import-key FILE"]
    owner.rekey()
    assert recover("second", export()) == ["import-key FILE"]


def test_a_gallery_deleted_and_made_again(owner, export, recover, run, vectors):
    recover("second", export("old.key"))
    owner.delete()
    owner.add_embeddings(["new"], vectors[:1])
    assert recover("second", export()) == ["import-key FILE", "import-key FILE --trust"]
    assert run("second", "list", "--gallery", NAME).stdout == "new\n"


def test_a_gallery_deleted_by_another_device(owner, export, recover, adding):
    recover("second", export())
    owner.delete()
    assert recover("second", None, adding) == ["trust"]


def test_a_damaged_key_file(owner, export, recover, tmp_path):
    file = export()
    next(tmp_path.glob("first/galleries/*.secret")).write_bytes(b"")
    assert recover("first", file) == ["import-key FILE"]
    assert owner.names() == numbered(3)


@pytest.mark.parametrize("loss", ["forgotten", "damaged", "replaced"])
def test_a_key_of_which_no_copy_is_left(owner, export, recover, adding, run, tmp_path, loss):
    if loss == "forgotten":
        owner.forget()
    elif loss == "damaged":
        next(tmp_path.glob("first/galleries/*.secret")).write_bytes(b"")
    else:
        recover("lost", export())
        run("lost", "rekey", "--gallery", NAME)
    assert recover("first", None, adding) == ["delete"]
    assert owner.names() == ["new"]


def test_advice_followed_on_a_mistyped_database_loses_nothing(owner, recover, adding, tmp_path):
    assert recover("first", None, adding, database=f"sqlite:///{tmp_path}/typo.db") == ["trust"]
    assert owner.names() == numbered(3)


def test_after_a_move_rekey_says_how_to_destroy_the_old_key(owner, run, sql, tmp_path):
    sql.execute("VACUUM INTO ?", (str(tmp_path / "moved.db"),))
    moved, [old] = f"sqlite:///{tmp_path / 'moved.db'}", owner._tracker.record().keys
    remarks = run("first", "rekey", "--gallery", NAME, database=moved).stderr
    assert str(tmp_path / "shared.db") in remarks
    run("first", *advice(remarks)[0], database=moved)
    assert old not in owner._tracker.record().keys
    assert "voice 2" in run("first", "list", "--gallery", NAME, database=moved).stdout
