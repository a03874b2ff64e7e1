"""onnxruntime, set up to stay quiet and to report to nobody."""

import os
from pathlib import Path
from typing import Any

# Otherwise onnxruntime stores a device identifier and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_FATAL_ONLY = 4


def inference_session(source: Path | bytes, threads: int, *, optimise: bool = True) -> Any:
    """Threads may share one, and it releases the GIL while it runs."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Idle threads would go on burning CPU while the proof is computed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Its fallback prints to standard output, and has nothing to fall back on here.
    return onnxruntime.InferenceSession(
        source, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )
