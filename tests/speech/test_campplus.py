"""Compiled CAM++ beside ONNX Runtime's float32."""

import numpy as np
import onnx
import pytest
from huggingface_hub import constants

from speakerid.audio import read
from speakerid.features.campplus import compiled as builds
from speakerid.features.campplus.compiled import cached, compiled
from speakerid.features.campplus.network import Program
from speakerid.features.campplus.operations import supported
from speakerid.features.encoders import read_encoder
from speakerid.features.fbank import Filterbanks
from speakerid.features.neural import NeuralFrontEnd
from speakerid.features.runtime import OnnxNetwork
from speakerid.units import STEP

pytestmark = pytest.mark.skipif(not list(supported()), reason="needs an x86 processor with AVX2")


@pytest.fixture(scope="module")
def file(encoder):
    return read_encoder(str(encoder))


@pytest.fixture(scope="module")
def windows(data):
    """Speech of one step to several segments, a narrow band, a word, and the harshest sound."""

    def frames(pattern, alter=np.asarray):
        samples = np.concatenate([read(path) for path in sorted(data.glob(pattern))[:3]])
        rows = Filterbanks().push(alter(samples[: len(samples) // STEP * STEP]), None)
        return np.maximum(rows.reshape(-1, 80), -16)

    def chop_far_over_full_scale(samples):
        return np.where(np.arange(len(samples)) // 800 % 2, samples * 2**15, 0)

    talk = frames("librispeech/enroll/174/*.flac")
    found = [talk[100:][:size] for size in (9, 59, 199, 204, 209, 401, 1599)]
    found += [frames("voices/phrase/test/*/*")[:149], frames("voices/words/test/*/*")[:99]]
    found.append(frames("librispeech/enroll/174/*.flac", chop_far_over_full_scale)[:199])
    return [(one - one.mean(axis=0))[None] for one in found]


@pytest.fixture(scope="module")
def expected(file, windows):
    return list(map(OnnxNetwork(file).run, windows))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def variant(file, folder, change):
    model = onnx.load_model_from_string(file.content)
    change(model)
    onnx.save(model, folder / "variant.onnx")
    return read_encoder(str(folder / "variant.onnx"))


@pytest.mark.parametrize("processor", list(supported()))
def test_every_instruction_set_agrees_with_float32(file, windows, expected, processor):
    network = compiled(file, processor)
    for window, theirs in zip(windows, expected, strict=True):
        assert cosine(network.run(window), theirs) > 0.9995


@pytest.mark.parametrize("frames", [9, 10, 199, 2001])
def test_a_program_keeps_to_its_memory_and_ignores_what_was_there(file, frames):
    network, program = compiled(file), Program(frames)
    window = np.random.default_rng(frames).normal(size=(1, frames, 80)).astype(np.float32)
    clean = network.run(window)
    memory = np.full(program.scratch_bytes + 2 * 2**20, 255, np.uint8)
    network._spare[:] = [memory[2**20 : -(2**20)]]
    np.testing.assert_array_equal(network.run(window), clean)
    assert memory[: 2**20].min() == memory[-(2**20) :].min() == 255


def test_an_export_with_other_names_and_shared_weights_is_compiled(
    file, windows, expected, tmp_path
):
    def export_anew(model):
        graph, names = model.graph, {"x": "x", "embedding": "embedding"}
        for node in graph.node:
            node.name = ""
            for ends in (node.input, node.output):
                ends[:] = [names.setdefault(name, str(len(names))) for name in ends]
        for tensor in graph.initializer:
            alias = onnx.helper.make_node("Identity", [tensor.name], [names[tensor.name]])
            graph.node.insert(0, alias)

    network = compiled(variant(file, tmp_path, export_anew))
    assert cosine(network.run(windows[4]), expected[4]) > 0.9995


def end_in_a_relu(model):
    model.graph.node[-1].output[0] = "linear"
    model.graph.node.append(onnx.helper.make_node("Relu", ["linear"], ["embedding"]))


def mask_one_layer_otherwise(model):
    [node for node in model.graph.node if node.op_type == "Sigmoid"][30].op_type = "Tanh"


def pool_by_the_maximum(model):
    for node in model.graph.node:
        if node.op_type == "AveragePool":
            kept = [one for one in node.attribute if one.name != "count_include_pad"]
            node.op_type = "MaxPool"
            del node.attribute[:]
            node.attribute.extend(kept)


def be_another_network(model):
    mean = onnx.helper.make_node("ReduceMean", ["x"], ["mean"], axes=[1], keepdims=0)
    del model.graph.node[:], model.graph.initializer[:]
    model.graph.node.extend([mean, onnx.helper.make_node("MatMul", ["mean", "w"], ["embedding"])])
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(80, 192, dtype="f"), "w"))


@pytest.mark.parametrize(
    "change", [end_in_a_relu, mask_one_layer_otherwise, pool_by_the_maximum, be_another_network]
)
def test_any_other_network_is_run_as_it_is(file, tmp_path, change, monkeypatch):
    other = variant(file, tmp_path, change)
    assert compiled(other) is None
    monkeypatch.delattr(builds, "_build")  # The refusal is cached too.
    rows = np.random.default_rng(0).normal(size=(5, 800)).astype(np.float32)
    assert NeuralFrontEnd({}, other.place).embed([rows]).shape == (1, 192)


def test_a_damaged_or_stale_build_is_made_again(file, windows, cache, monkeypatch):
    first = compiled(file).run(windows[1])
    (path,) = (path for path in cache.rglob(f"{file.sha256[:8]}*") if not path.suffix)
    whole = path.read_bytes()
    for damaged in (b"", whole[:-9], whole[:-999] + b"?" + whole[-998:], b"?" * 9 + whole[9:]):
        path.unlink()
        path.write_bytes(damaged)
        assert cached(file.sha256) is None
    np.testing.assert_array_equal(compiled(file).run(windows[1]), first)
    assert cached(file.sha256)
    monkeypatch.setattr(builds, "_SOURCE", b"another release")
    assert cached(file.sha256) is None


def test_nothing_is_built_where_it_cannot_be_kept(file, cache, monkeypatch):
    cache.write_text("A file, so that no folder can be made here.")
    monkeypatch.delattr(builds, "_build")
    assert compiled(file) is None
