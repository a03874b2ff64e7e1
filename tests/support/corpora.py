"""Made-up speakers as ready embeddings, and small folders of real ones."""

import json
import tomllib

import numpy as np

from support.environment import ROOT, run_voxveil
from voxveil.lab.evaluation import Settings, evaluate
from voxveil.lab.inputs.catalogue import Catalogue
from voxveil.lab.study import StudyInputs

PLUGIN = ROOT / "examples/plugin"


def made_up(speakers=12, sessions=2, clips=3, dimension=192, noise=0.7, seed=0):
    """Unit vectors by names like `s03/v1/2.wav`."""
    rng = np.random.default_rng(seed)
    vectors = {}
    for speaker in range(speakers):
        centre = rng.standard_normal(dimension)
        for session, clip in np.ndindex(sessions, clips):
            vector = centre + noise * rng.standard_normal(dimension)
            vectors[f"s{speaker:02}/v{session}/{clip}.wav"] = vector / np.linalg.norm(vector)
    return vectors


def save(path, vectors):
    np.savez(path, names=list(vectors), vectors=np.array(list(vectors.values()), np.float32))
    return path


def study_inputs(path, model=None, **options):
    """The catalogue and the acquirer, as most of the lab's functions take them."""
    catalogue = Catalogue(path)
    return catalogue, StudyInputs(catalogue, **options).acquirer(model)


def evaluated(path, model=None, **settings):
    return evaluate(*study_inputs(path, model), Settings(**settings))


def copy_speakers(folder, voices, speakers, clips):
    for recordings in voices[:speakers]:
        (own := folder / recordings[0].parent.name).mkdir(parents=True)
        for recording in recordings[:: len(recordings) // clips][:clips]:
            (own / recording.name).write_bytes(recording.read_bytes())
    return folder


def install_plugin(folder):
    """Leave what an installer would: the package, and its entry points beside it."""
    project = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
    (info := folder / "voxveil_example-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {value}" for name, value in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    (folder / "voxveil_example").symlink_to(PLUGIN / "voxveil_example")
    return {"PYTHONPATH": folder, "PYTHONDONTWRITEBYTECODE": 1}


def run_json(*arguments, **options):
    return json.loads(run_voxveil(*arguments, "--json", **options).stdout)
