"""A speaker model for the browser: one ONNX graph from samples to a unit vector.

The filterbank is built into the graph, so that no front end is written a second time.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from voxveil.errors import ModelError
from voxveil.features.fbank import FRAME, FRONT_ENDS, HOP, Fbank, mel_filters
from voxveil.files import replacing, storage_errors
from voxveil.models.campplus.int8 import rebuild
from voxveil.models.contract import SpeakerModel
from voxveil.models.onnx_model import OnnxModel

FORMAT_VERSION = 1
MANIFEST = "model.json"


def export_web(model: SpeakerModel, out: Path) -> list[Path]:
    """Write the graph and its manifest into the folder `out`."""
    if not isinstance(model, OnnxModel):
        raise ModelError(f"The browser runs only ONNX models, and {model.card.name} is not one.")
    card = model.card
    network = onnx.load(model.path, format="protobuf")
    if model.quantised:
        network = onnx.load_from_string(rebuild(network))
    graph = _with_front_end(network, FRONT_ENDS[card.front_end]).SerializeToString()
    digest = hashlib.sha256(graph).hexdigest()
    with storage_errors("write to", out):
        out.mkdir(parents=True, exist_ok=True)
    path = _publish(out / f"graph-{digest[:16]}.onnx", graph)
    manifest = {
        "format": FORMAT_VERSION,
        "name": card.name,
        "identity": card.identity,
        "dimension": card.dimension,
        "graph": {"file": path.name, "sha256": digest, "bytes": len(graph)},
    }
    # The manifest comes last, so that it never names a file that is not there.
    return [path, _publish(out / MANIFEST, f"{json.dumps(manifest, indent=1)}\n".encode())]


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
