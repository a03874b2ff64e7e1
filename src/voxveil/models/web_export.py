"""A speaker model for the browser: one ONNX graph from samples to a unit vector.

The filterbank is built into the graph, so that no front end is written a second time.
"""

import gzip
import hashlib
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from voxveil._util.arrays import Floats
from voxveil._util.files import replacing, storage_errors
from voxveil.cards import CAMPPLUS
from voxveil.errors import ModelError
from voxveil.features.fbank import FRAME, FRONT_ENDS, HOP, Fbank, mel_filters
from voxveil.models.campplus.int8 import rebuild
from voxveil.models.contract import SpeakerModel
from voxveil.models.onnx_model import OnnxModel
from voxveil.models.tracing import traced

FORMAT_VERSION = 2
MANIFEST = "model.json"


def export_web(model: SpeakerModel, out: Path, prompt: bytes | None = None) -> list[Path]:
    """Write the graph, its back end, any prompt's graph and their manifest into the folder `out`.

    Each graph also gets a copy that ends in .gz, for a web server to send in its place.
    """
    if not isinstance(model, OnnxModel):
        raise ModelError(f"The browser runs only ONNX models, and {model.card.name} is not one.")
    card = model.card
    network = onnx.load(model.path, format="protobuf")
    if model.quantised:
        network = onnx.load_from_string(rebuild(network))
    graph = _with_front_end(network, FRONT_ENDS[card.front_end]).SerializeToString()
    scorers = [model, model.for_plain_templates()] if card == CAMPPLUS else [model]
    outputs: dict[str, Callable[[Floats], Floats]] = {"template": model.backend.templates}
    outputs |= {each.card.identity: each.backend.probes for each in scorers}
    if cohort := model.cohort:
        outputs["speech"] = cohort.speech_score
        # For an enrolment's check that only one person speaks.
        outputs["voice"], outputs["groups"] = cohort.compensated, lambda _: cohort.means
        outputs["least_likeness"] = lambda _: np.array(card.measures["likeness_in_a_sitting"])
    graphs = {"graph": graph, "backend": traced(outputs, "embedding", card.dimension)}
    if prompt:
        graphs["prompt"] = prompt
    manifest: dict[str, object] = {
        "format": FORMAT_VERSION,
        "name": card.name,
        "identity": card.identity,
        "scores": [each.card.identity for each in scorers],
        "dimension": card.dimension,
        "notice": card.notes,  # a site hands the weights to every visitor
    }
    written = []
    with storage_errors("write to", out):
        out.mkdir(parents=True, exist_ok=True)
    for role, data in graphs.items():
        digest = hashlib.sha256(data).hexdigest()
        written.append(path := _publish(out / f"{role}-{digest[:16]}.onnx", data))
        copy = gzip.compress(data, compresslevel=6, mtime=0)
        written.append(_publish(out / f"{path.name}.gz", copy))
        manifest[role] = {"file": path.name, "sha256": digest, "bytes": len(data)}
    # The manifest comes last, so that it never names a file that is not there.
    return [*written, _publish(out / MANIFEST, f"{json.dumps(manifest, indent=1)}\n".encode())]


def _publish(path: Path, data: bytes) -> Path:
    """A web server may be reading the folder, as another user."""
    with replacing(path) as file:
        file.write(data)
        Path(file.name).chmod(0o644)
    return path


def _with_front_end(network: onnx.ModelProto, fbank: Fbank) -> onnx.ModelProto:
    model = compose.add_prefix(network, "network/")
    graph = model.graph
    features, vector = graph.input[0].name, graph.output[-1].name
    constants = {
        "signal_shape": np.array([1, 1, -1]),
        "vector_shape": np.array([-1]),
        "basis": _basis(fbank),
        "filters": np.tile(mel_filters().T, 2),
        "floor": np.array(np.finfo(np.float32).eps),
        "axis": np.array([2]),
    }
    # ReduceMean took its axes as an attribute until operator set 18.
    version = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    node = helper.make_node
    if version < 18:
        del constants["axis"]
        mean = node("ReduceMean", ["logs"], ["mean"], axes=[2])
    else:
        mean = node("ReduceMean", ["logs", "axis"], ["mean"])
    nodes = [
        node("Reshape", ["samples", "signal_shape"], ["signal"]),
        node("Conv", ["signal", "basis"], ["spectrum"], strides=[HOP]),
        node("Mul", ["spectrum", "spectrum"], ["squares"]),
        node("MatMul", ["filters", "squares"], ["energies"]),
        node("Max", ["energies", "floor"], ["floored"]),
        node("Log", ["floored"], ["logs"]),
        mean,
        node("Sub", ["logs", "mean"], ["centred"]),
        node("Transpose", ["centred"], [features], perm=[0, 2, 1]),
        *graph.node,
        node("Reshape", [vector, "vector_shape"], ["vector"]),
        node("LpNormalization", ["vector"], ["embedding"]),
    ]
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    samples, embedding = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [f"{name}_length"])
        for name in ("samples", "embedding")
    )
    whole = helper.make_graph(nodes, "web", [samples], [embedding], [*weights, *graph.initializer])
    return helper.make_model(whole, opset_imports=model.opset_import, ir_version=model.ir_version)


def _basis(fbank: Fbank) -> np.ndarray:
    """Every step up to the Fourier transform is linear, so unit impulses give one kernel."""
    spectra = np.vstack([fbank.spectra(impulse) for impulse in np.eye(FRAME, dtype=np.float32)]).T
    return np.vstack([spectra.real, spectra.imag]).astype(np.float32)[:, None]
