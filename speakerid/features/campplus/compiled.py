"""An encoder's packed weights and machine code: built and checked once, then read from a cache."""

import ctypes
import json
import mmap
import sys
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from speakerid.features.campplus.network import Program
from speakerid.features.campplus.operations import PROCESSORS, Bytes, supported
from speakerid.features.campplus.weights import pack
from speakerid.features.encoders import EncoderFile
from speakerid.features.fbank import BANDS
from speakerid.features.hub import assets_folder
from speakerid.features.runtime import OnnxNetwork
from speakerid.files import replacing
from speakerid.units import Floats

_AGREEMENT = 0.9999
"""The least cosine with ONNX Runtime on the probe. Rounding alone leaves about 0.999995."""
_PROBE_FRAMES = 259
_SOURCE = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
"""Part of a build's checksum, so that none outlives the code that made it."""

_program = lru_cache(maxsize=64)(Program)


class _Build(NamedTuple):
    """What the cache holds. Without ``code``, it says that the file is some other network."""

    metadata: Mapping[str, str]
    code: bytes
    weights: Bytes


class CompiledNetwork:
    """Does what the ``OnnxNetwork`` of the same file does, on any number of threads."""

    def __init__(self, build: _Build, processor: str) -> None:
        from llvmlite import binding

        self.metadata, self._weights = build.metadata, build.weights
        binding.check_jit_execution()
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target(processor))
        self._engine.add_object_file(binding.ObjectFileRef.from_data(build.code))
        self._engine.finalize_object()
        address = self._engine.get_function_address("run")
        self._run: Callable[[int], None] = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)
        self._spare: list[Bytes] = []

    def run(self, windows: Floats) -> Floats:
        """The outputs for windows of one length, [batch, frames, 80]."""
        program = _program(windows.shape[1])
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = _aligned(0)
        if len(scratch) < program.scratch_bytes:
            scratch = _aligned(program.scratch_bytes)
        outputs = []
        for frames in windows:
            records = program.load(frames, self._weights, scratch)
            self._run(records.ctypes.data)
            outputs.append(program.embedding(self._weights, scratch))
        self._spare.append(scratch)
        return np.stack(outputs)


def cached(sha256: str, processor: str | None = None) -> CompiledNetwork | None:
    """The encoder with this hash, if ``compiled`` has left its code for this processor."""
    with suppress(OSError):
        if (processor := processor or next(supported(), None)) and (
            build := _read(sha256, processor)
        ):
            return CompiledNetwork(build, processor) if build.code else None
    return None


def compiled(file: EncoderFile, processor: str | None = None) -> CompiledNetwork | None:
    """The encoder, if it is CAM++ and this machine can run and cache its code.

    Without a cache, building it would cost every command more than it saves.
    """
    if (processor := processor or next(supported(), None)) and not _read(file.sha256, processor):
        from filelock import FileLock

        path = _path(file.sha256, processor)
        with suppress(OSError), FileLock(path.with_suffix(".lock")):
            if not _read(file.sha256, processor):
                _write(path, _build(file, processor))
    return cached(file.sha256, processor)


def _build(file: EncoderFile, processor: str) -> _Build:
    from speakerid.features.campplus import graph, ir, kernels

    reference = OnnxNetwork(file, optimise=False)
    refusal = _Build({}, b"", _aligned(0))
    try:
        packed = pack(graph.convolutions(file.content), PROCESSORS[processor])
    except KeyError:
        return refusal
    if packed is None:
        return refusal
    code = ir.machine_code(kernels.module(PROCESSORS[processor]), _target(processor))
    build, probe = _Build(reference.metadata, code, packed), _probe()
    ours, theirs = CompiledNetwork(build, processor).run(probe)[0], reference.run(probe)[0]
    lengths = np.linalg.norm(ours) * np.linalg.norm(theirs)
    return build if ours.shape == theirs.shape and ours @ theirs > _AGREEMENT * lengths else refusal


def _probe() -> Floats:
    """Ripples that change with time, over a whole segment and a part: every layer shapes them."""
    time, band = np.ogrid[:_PROBE_FRAMES, :BANDS]
    ripples = np.sin(band * (0.9 - time / 400)) + np.sin(time / 5 + band / 9) + np.sin(time * band)
    return np.asarray(ripples[None] * (1 + time / 150), np.float32)


def _target(processor: str) -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = ",".join(f"+{name}" for name in PROCESSORS[processor].features)
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(cpu="x86-64", features=features, jit=True)


def _aligned(size: int) -> Bytes:
    """Bytes that start at a cache line."""
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size]


def _path(sha256: str, processor: str) -> Path:
    return assets_folder() / f"{sha256[:32]}-{sys.platform}-{processor}"


def _checksum(build: _Build) -> int:
    rest = _SOURCE + json.dumps(build.metadata).encode() + build.code
    return zlib.crc32(build.weights.data, zlib.crc32(rest))


def _write(path: Path, build: _Build) -> None:
    trailer = json.dumps([build.metadata, len(build.weights), _checksum(build)]).encode()
    with replacing(path) as file:
        file.writelines([build.weights.data, build.code, b"\n", trailer])


def _read(sha256: str, processor: str) -> _Build | None:
    """The cached build, unless it is missing, damaged or stale. Processes share its memory."""
    with suppress(OSError, ValueError, TypeError), _path(sha256, processor).open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        end = content.rfind(b"\n")
        metadata, size, checksum = json.loads(content[end:])
        build = _Build(metadata, content[size:end], np.frombuffer(content, np.uint8, size))
        if checksum == _checksum(build):
            return build
    return None
