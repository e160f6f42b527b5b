"""Any speaker encoder in sherpa-onnx's format, run as it is by ONNX Runtime."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from speakerid.features.encoders import EncoderError, EncoderFile
from speakerid.features.fbank import BANDS
from speakerid.units import RATE, Floats

_FRAMEWORKS = ("3d-speaker", "wespeaker")
_POOLS_RIGHTLY = (1, 32)
"""Earlier runtimes may divide the last, shorter segment of an average pool by the full length."""


class OnnxNetwork:
    """An encoder that takes our filterbanks; any other is refused with the reason."""

    def __init__(self, file: EncoderFile, *, optimise: bool = True) -> None:
        self._place = file.place
        self._session = _open_session(file, optimise)
        self.metadata: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map
        inputs = self._session.get_inputs()
        if reason := _objection(self.metadata, [entry.shape for entry in inputs]):
            raise unusable(file.place, reason)
        self._input = inputs[0].name
        self._batched = inputs[0].shape[0] != 1

    def run(self, windows: Floats) -> Floats:
        """The outputs for windows of one length, [batch, frames, 80]."""
        parts = [windows] if self._batched else np.split(windows, len(windows))
        try:
            outputs = [self._session.run(None, {self._input: part})[0] for part in parts]
            return np.concatenate(outputs).reshape(len(windows), int(self.metadata["output_dim"]))
        except Exception as error:  # ONNX Runtime's errors share no base.
            raise unusable(self._place, f"it fails on {windows.shape[1]} frames") from error


def _open_session(file: EncoderFile, optimise: bool) -> Any:
    # ONNX Runtime reports to its maker unless told otherwise before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime as runtime

    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    # An encoder is hundreds of small layers, so cores are better spent on separate windows.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimise:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    faulty = tuple(map(int, runtime.__version__.split(".")[:2])) < _POOLS_RIGHTLY
    try:
        content = _without_counted_padding(file.content) if faulty else file.content
        return runtime.InferenceSession(
            content, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise unusable(file.place, "ONNX Runtime cannot load it") from error


def _without_counted_padding(content: bytes) -> bytes:
    """The same network, whose pools avoid the fault: one that has no padding need not count it."""
    if b"count_include_pad" not in content:
        return content  # Importing onnx takes half a second.
    import onnx

    model = onnx.load_model_from_string(content)
    for node in model.graph.node:
        options = {one.name: one for one in node.attribute}
        if "count_include_pad" in options and "pads" in options and not any(options["pads"].ints):
            options["count_include_pad"].i = 0
    return bytes(model.SerializeToString())


def _objection(metadata: Mapping[str, str], shapes: list[list[int | str | None]]) -> str | None:
    """Why our filterbanks would be the wrong input for this network, if they would."""
    if "framework" not in metadata or not metadata.get("output_dim", "").isdecimal():
        return "it lacks the metadata that describes its input and output"
    if metadata["framework"] not in _FRAMEWORKS:
        return f"it needs the features of the framework {metadata['framework']!r}"
    if metadata.get("sample_rate") != str(RATE):
        return f"it is not made for {RATE} Hz audio"
    if metadata.get("feature_normalize_type", "") not in ("", "global-mean"):
        return f"it needs the normalisation {metadata['feature_normalize_type']!r}"
    if [len(shape) for shape in shapes] != [3] or shapes[0][2] != BANDS:
        return f"its input is not [batch, frames, {BANDS}]"
    return None


def unusable(place: str, reason: str) -> EncoderError:
    """The error for a file that is no encoder for us."""
    return EncoderError(
        f"{place} cannot serve as the encoder, as {reason}",
        "give --encoder a 3D-Speaker or WeSpeaker model exported for sherpa-onnx",
    )
