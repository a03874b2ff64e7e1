"""The README's first command, on a copy of the project with no model, hub or extra."""

import json
import os
import shutil
import subprocess

from support.docs import blocks_of
from support.environment import ROOT, require


def test_the_first_command_installs_and_runs_the_demo(tmp_path):
    require(os.environ.get("CI"), "a package index, which is assumed only when CI is set")
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "src", checkout / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, checkout)
    env = os.environ | {"VOXVEIL_MODELS": "", "PIP_NO_COMPILE": "0"}

    def run(command, status=0, cwd=checkout):
        result = subprocess.run(
            command, shell=True, cwd=cwd, env=env, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    assert "accepted" in run(blocks_of("README.md", "sh")[0][1]).stdout

    (checkout / "src").rename(tmp_path / "moved")  # so only the installed wheel can be at work
    voxveil, clips = checkout / ".venv/bin/voxveil", tmp_path / "moved/voxveil/data/demo"
    run(f"{voxveil} enroll owner owner-?.ogg --model ivector", cwd=clips)
    run(f"{voxveil} verify owner stranger.ogg", status=1, cwd=clips)
    run(f"{voxveil} gallery add owner owner-?.ogg --model ivector", cwd=clips)
    assert (
        json.loads(run(f"{voxveil} identify owner-login.ogg --json", cwd=clips).stdout)["speaker"]
        == "owner"
    )
    assert "owner" in run(f"{voxveil} identify --timeline owner-login.ogg", cwd=clips).stdout
    package = clips.parents[1]
    modules = [
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for layer in ("api", "audio", "cli", "device", "features", "models", "prompt")
        for path in (package / layer).rglob("[!_]*.py")
    ]
    run(f"{voxveil.with_name('python')} -c 'import {', '.join(modules)}'")
    missing = run(f"{voxveil} list --database postgresql://127.0.0.1/none", status=2)
    assert 'pip install "voxveil[postgres]"' in missing.stderr
    assert list(checkout.glob(".venv/lib/*/site-packages/voxveil/py.typed"))
