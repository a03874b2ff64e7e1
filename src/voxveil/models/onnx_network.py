"""A network on onnxruntime that turns a matrix of features into one vector."""

from pathlib import Path

import numpy as np

from voxveil._util.arrays import Floats
from voxveil.audio.runtime import inference_session
from voxveil.errors import ModelError
from voxveil.features.fbank import BANDS


class Network:
    """Threads may share one, and it releases the GIL while it runs."""

    def __init__(self, source: Path | bytes, threads: int, *, optimise: bool = True) -> None:
        self._name = str(source) if isinstance(source, Path) else "The model"
        try:
            self._session = inference_session(source, threads, optimise=optimise)
        except Exception as error:  # onnxruntime's errors have no narrower base class
            raise ModelError(f"{self._name} is damaged, or is not an ONNX model.") from error
        self.inputs: list[str] = [given.name for given in self._session.get_inputs()]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def __call__(self, features: Floats) -> Floats:
        """The network's last output, scaled to length one."""
        try:
            feed = {self.inputs[0]: features[None].astype(np.float32, copy=False)}
            (vector,) = np.asarray(self._session.run(None, feed)[-1], np.float32)
        except Exception as error:
            raise self._unsuitable() from error
        length = np.linalg.norm(vector)
        if vector.ndim != 1 or not 0 < length < np.inf:
            raise self._unsuitable()
        unit: Floats = vector / length
        return unit

    def _unsuitable(self) -> ModelError:
        return ModelError(
            f"{self._name} is not a speaker model: it must turn [batch, frames, {BANDS}] "
            "filterbank features into one finite vector."
        )
