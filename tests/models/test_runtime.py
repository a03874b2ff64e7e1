"""What the speaker models need of onnxruntime, and the reason for its lowest version."""

import numpy as np
from onnx import TensorProto, helper

from voxveil.models.onnx_network import Network


def test_a_last_short_segment_is_averaged_over_its_own_frames():
    """CAM++ pools this way. Before 1.29, onnxruntime divided by the whole window."""
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    graph = helper.make_graph(
        [
            helper.make_node("AveragePool", ["x"], ["pooled"], **window),
            helper.make_node("Flatten", ["pooled"], ["y"]),
        ],
        "pooling",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 1, "frames"])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, "segments"])],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    network = Network(model.SerializeToString(), threads=1)
    assert np.allclose(network(np.array([[2.0, 4.0, 4.0]])), [3 / 5, 4 / 5])
