"""The examples in docs/identification.md. Those for Ray are in test_cluster.py."""

import json
import re
import subprocess
import sys

import numpy as np
import soundfile

from support.docs import run_page
from support.environment import ROOT, run_voxveil
from support.galleries import typed_by
from voxveil.cards import CAMPPLUS
from voxveil.device.gallery.scoring import CosineScoring
from voxveil.schemes.search.layout import Layout
from voxveil.schemes.search.ring import POLYNOMIAL_BYTES

PAGE = "docs/identification.md"
TEXT = (ROOT / PAGE).read_text()


def test_the_examples_run(tmp_path, voices, model_folder, monkeypatch):
    monkeypatch.setenv("VOXVEIL_PASSPHRASE", "a long passphrase")
    files = {f"{letter}{n + 1}": voices[v][n] for v, letter in enumerate("ab") for n in range(3)}
    files |= {"attempt": voices[0][-1], "stranger": voices[3][-1]}
    clips = {name: soundfile.read(file)[0] for name, file in files.items()}
    clips["meeting"] = np.concatenate([clips["attempt"], clips["b1"]])
    for name, clip in clips.items():
        soundfile.write(tmp_path / f"{name}.wav", clip, 16000)

    printed = run_page(PAGE, tmp_path)
    for expected in ('"speaker": "alice"', '"no_match"', "  bob\n", "\nalice\n", "\ncaller 7\n"):
        assert expected in printed


def test_the_kitchen_joins_and_is_shut_out_again(serve, tmp_path):
    server, common = serve(), {"VOXVEIL_PASSPHRASE": "a long passphrase"}
    server.client().gallery("home").add_embeddings(["Ada"], [[1.0]])
    owner, kitchen = common | server.client_env, common | {"VOXVEIL_HOME": tmp_path / "kitchen"}

    def run(env, *words, **options):
        return run_voxveil("gallery", *words, "--gallery", "home", env=env, **options).stdout

    token, _ = (
        run_voxveil(*line[1:], env=owner, cwd=tmp_path).stdout for line in typed_by("owner")
    )
    (_, *settings), joining = typed_by("kitchen")
    real = {"https://voice.example.com": server.url, "vvg_...": token.strip()}
    kitchen |= {name: real[value] for name, value in (each.split("=") for each in settings)}
    run_voxveil(*joining[1:], env=kitchen, cwd=tmp_path)
    assert run(kitchen, "list") == "Ada\n"

    [listed] = json.loads(run(owner, "token", "list", "--json"))["tokens"]
    run(owner, "token", "revoke", listed["id"])
    run(kitchen, "list", status=2)
    run(kitchen, "forget", "--yes")
    assert not list(tmp_path.glob("kitchen/galleries/*.secret"))
    assert run(owner, "trust") == "Accepted version 1.\n"
    run(owner, "delete", "--yes")
    assert "not_found" in run(owner, "list", "--json", status=2)


def test_the_command_behind_the_table_of_strangers_runs(voices, model_folder, tmp_path):
    for files in voices[:3]:
        (folder := tmp_path / files[0].parent.name).mkdir()
        for file in files[:3]:
            (folder / file.name).symlink_to(file)
    [script] = re.findall(r"`python (\S+) FOLDER`", TEXT)
    printed = subprocess.check_output([sys.executable, ROOT / script, tmp_path], text=True)
    header, row = printed.splitlines()
    assert header in TEXT
    assert row.startswith("| 2 | 0.350 |")


def test_the_thresholds_and_sizes_in_the_tables_follow_from_the_code():
    thresholds = re.findall(r"^\| (\d+) \| (0\.\d{3}) \|", TEXT, re.MULTILINE)
    assert len(thresholds) == 3
    for voices, threshold in thresholds:
        assert f"{CosineScoring().rule(CAMPPLUS.threshold, int(voices)).threshold:.3f}" == threshold

    rows = re.findall(r"^\| ([\d,]+) \|" + r" ([\d.]+) ([kMG])B \|" * 4, TEXT, re.MULTILINE)
    assert len(rows) == 4
    for voices, *cells in rows:
        layout = Layout.for_voices(count := int(voices.replace(",", "")))
        blocks, query = -(-count // layout.capacity), 2 * layout.slices * POLYNOMIAL_BYTES
        sizes = [blocks * query * 8 / 7, query, blocks * 3 * POLYNOMIAL_BYTES]
        for size, figure, unit in zip(sizes, cells[2::2], cells[3::2], strict=True):
            size /= {"k": 1e3, "M": 1e6, "G": 1e9}[unit]
            assert abs(size - float(figure)) <= max(0.05, 0.05 * size)
