"""One ONNX graph from samples to phone costs: the hub's encoder, and our classifier on top."""

import os
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from voxveil._util.progress import Progress, no_progress
from voxveil._util.settings import PathLike, path_setting
from voxveil.errors import ModelError
from voxveil.models import hub
from voxveil.prompt.phones import PHONES

WEIGHTS = Path(__file__).with_name("classifier.npz")
NOTICE = Path(__file__).with_name("encoder_notice.txt")
"""The graph carries it, since every page that asks for digits hands out a copy of the encoder."""
TAPS = ("/layers.2/input_layernorm/Div_output_0", "/layer_norm/Div_output_0")
"""The encoder's last layer knows the words, and an early one how many voices there are."""
OH_WEIGHT = 1.5
"""The word "oh" has one phone, which must cost more to miss, or other digits pass for zero."""


def prompt_graph(folder: PathLike | None = None, progress: Progress = no_progress) -> bytes:
    """The graph that Python and the browser both run. The encoder is downloaded if need be.

    It turns `samples` into `costs`, a row of phones for each frame, and `overlap`, each frame's
    probability of holding two voices.
    """
    model = encoder(folder, progress)
    with np.load(WEIGHTS) as stored:
        weights = {f"classifier/{name}": stored[name] for name in stored.files}
    node = helper.make_node
    nodes = [node("Cast", [f"{name}/half"], [name], to=onnx.TensorProto.FLOAT) for name in weights]

    def convolution(name: str, source: str, result: str) -> onnx.NodeProto:
        kernel, bias = f"classifier/{name}.weight", f"classifier/{name}.bias"
        return node(
            "Conv", [source, kernel, bias], [result], pads=[weights[kernel].shape[2] // 2] * 2
        )

    nodes += [
        node("Transpose", ["features"], ["channels"], perm=[0, 2, 1]),
        convolution("narrow", "channels", "hidden0"),
    ]
    for layer in range(depth := sum(name.startswith("classifier/layers") for name in weights) // 2):
        nodes += [
            convolution(f"layers.{layer}", f"hidden{layer}", f"linear{layer}"),
            node("Relu", [f"linear{layer}"], [f"change{layer}"]),
            node("Add", [f"hidden{layer}", f"change{layer}"], [f"hidden{layer + 1}"]),
        ]
    nodes += [
        convolution("phones", f"hidden{depth}", "logits"),
        node("ReduceMax", ["logits"], ["best"], axes=[1]),
        node("Sub", ["best", "logits"], ["columns"]),
        node("Transpose", ["columns"], ["rows"], perm=[0, 2, 1]),
        node("Mul", ["rows", "phone_weights"], ["costs"]),
        convolution("voices", f"hidden{depth}", "odds"),
        node("Sigmoid", ["odds"], ["overlap"]),
    ]
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(
        numpy_helper.from_array(array, f"{name}/half") for name, array in weights.items()
    )
    phone_weights = np.array([OH_WEIGHT if phone == "OW" else 1 for phone in PHONES], np.float32)
    model.graph.initializer.append(numpy_helper.from_array(phone_weights, "phone_weights"))
    del model.graph.output[:]
    model.graph.output.extend(
        [_floats("costs", 1, "frames", "phones"), _floats("overlap", 1, 1, "frames")]
    )
    model.doc_string = NOTICE.read_text("utf-8")
    graph: bytes = model.SerializeToString()
    return graph


def encoder(folder: PathLike | None = None, progress: Progress = no_progress) -> onnx.ModelProto:
    """The frozen part, from `samples` to `features`."""
    model = onnx.load(find_encoder(folder, progress), format="protobuf")
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array([1, -1]), "one_row"))
    graph.node.insert(0, helper.make_node("Reshape", ["samples", "one_row"], [graph.input[0].name]))
    graph.node.append(helper.make_node("Concat", TAPS, ["features"], axis=2))
    graph.input[0].CopyFrom(_floats("samples", "length"))
    graph.output[0].CopyFrom(_floats("features", 1, "frames", "width"))
    return model


def find_encoder(folder: PathLike | None = None, progress: Progress = no_progress) -> Path:
    """The encoder in `folder` or VOXVEIL_MODELS, or else the hub's, downloaded if need be."""
    models, file = path_setting("MODELS", folder), hub.PROMPT_ENCODER_FILE
    if not models or not os.path.isfile(path := models / f"{hub.PROMPT_ENCODER}.onnx"):  # noqa: PTH113
        return hub.fetch(hub.PROMPT_ENCODER, progress)
    if hub.file_digest(path) != file.sha256:
        raise ModelError(
            f"{path} is not the encoder that the prompt's classifier was trained on. Replace it "
            f"with {file.filename} from {file.repository}, or delete it to have that downloaded."
        )
    return path


def _floats(name: str, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
