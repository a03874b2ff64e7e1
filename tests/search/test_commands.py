"""The `gallery` and `identify` commands, each in a process of its own."""

import json
import shutil

import numpy as np

from support.environment import run_voxveil


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_household(voices, model_folder, tmp_path):
    added = run_voxveil("gallery", "add", "Ada L", *voices[0][:3])
    assert "losing it loses the gallery" in added.stderr
    for name, files in {"bob": voices[1][:3], "mute": [__file__]}.items():
        (tmp_path / "people" / name).mkdir(parents=True)
        for file in files:
            shutil.copy(file, tmp_path / "people" / name)
    imported = run_voxveil("gallery", "import", tmp_path / "people", "--json", status=2)
    assert "Left out mute" in imported.stderr
    assert "losing" not in imported.stderr

    files = [voices[0][-1], tmp_path / "missing.wav", __file__, voices[1][-1], voices[2][-1]]
    answers = lines(run_voxveil("identify", *files, "--json", status=2))
    assert [(line["file"], line["outcome"], line["speaker"]) for line in answers] == [
        (str(files[0]), "identified", "Ada L"),
        (str(files[1]), "unusable_audio", None),
        (str(files[2]), "unusable_audio", None),
        (str(files[3]), "identified", "bob"),
        (str(files[4]), "unknown", None),
    ]

    rttm = run_voxveil("identify", "--rttm", files[0], __file__, status=2).stdout
    assert {line.split()[7] for line in rttm.splitlines()} == {"Ada_L"}
    turns = lines(run_voxveil("identify", "--timeline", "--json", files[3]))
    assert {turn["speaker"] for turn in turns} == {"bob"}

    run_voxveil("gallery", "remove", "bob")
    run_voxveil("gallery", "rekey")
    assert run_voxveil("gallery", "list").stdout == "Ada L\n"


def test_a_second_device_joins_over_http(serve, tmp_path):
    server = serve()
    np.savez(tmp_path / "voices.npz", names=["a", "b"], vectors=np.eye(2))
    key, common = tmp_path / "office.key", {"VOXVEIL_GALLERY": "office"}
    owner = server.client_env | common | {"VOXVEIL_PASSPHRASE": "a long passphrase"}
    run_voxveil("gallery", "import", tmp_path / "voices.npz", env=owner)
    run_voxveil("gallery", "export-key", key, env=owner)
    assert "exists" in run_voxveil("gallery", "export-key", key, env=owner, status=2).stderr
    token = run_voxveil("gallery", "token", "create", env=owner).stdout

    guest = common | {"VOXVEIL_SERVER": server.url, "VOXVEIL_GALLERY_TOKEN": token}
    guest["VOXVEIL_HOME"] = tmp_path / "guest"
    joined = run_voxveil(
        "gallery", "import-key", key, "--json", env=guest, input="a long passphrase\n",
        start_new_session=True,
    )  # fmt: skip
    assert lines(joined)[0]["voices"] == 2

    run_voxveil("gallery", "delete", env=owner, input="n\n", status=1)
    assert run_voxveil("gallery", "list", env=guest).stdout == "a\nb\n"


def test_without_seal_identify_says_what_to_do(gallery, database, tmp_path):
    for name in ("seal", "tenseal"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name='{name}')")
    env = {"PYTHONPATH": tmp_path, "VOXVEIL_HOME": tmp_path / "first", "VOXVEIL_DATABASE": database}
    for settings in (env, {"PYTHONPATH": tmp_path}):
        assert "build version" in run_voxveil("identify", "x.wav", env=settings, status=2).stderr
