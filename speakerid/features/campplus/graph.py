"""The layers of an ONNX file, found by their kind and order: names differ between exports."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from speakerid.units import Floats


@dataclass(frozen=True)
class ConvNode:
    """Weights [outputs, inputs, *kernel], and the scale and shift of a batch norm before them."""

    weights: Floats
    bias: Floats
    norm: tuple[Floats, Floats] | None


def convolutions(content: bytes) -> list[ConvNode]:
    """Every convolution in order. A batch norm that alone reads one's output is folded into it.

    A ``KeyError`` means that some weights are computed, as they are in a quantised file.
    """
    graph = onnx.load_model_from_string(content).graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    readers = Counter(name for node in graph.node for name in node.input)

    def array(name: str) -> Floats:
        return to_array(tensors[name]).astype(np.float32, copy=False)

    found: list[ConvNode] = []
    norm = output = None
    for node in graph.node:
        if node.op_type == "Constant":
            tensors[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
        elif node.op_type == "Squeeze" and node.input[0] == output:
            output = node.output[0]
        elif node.op_type == "Conv":
            weights, *bias = (array(name) for name in node.input[1:])
            found.append(ConvNode(weights, sum(bias, np.zeros(len(weights), "f")), norm))
            norm, output = None, node.output[0]
        elif node.op_type == "BatchNormalization":
            gamma, beta, mean, variance = (array(name) for name in node.input[1:])
            epsilon = next((one.f for one in node.attribute if one.name == "epsilon"), 1e-5)
            scale = np.asarray(gamma / np.sqrt(variance + epsilon), np.float32)
            shift = np.asarray(beta - mean * scale, np.float32)
            if node.input[0] == output and readers[output] == 1:
                last = found.pop()
                weights = (last.weights.T * scale).T
                found.append(replace(last, weights=weights, bias=last.bias * scale + shift))
            else:
                norm = scale, shift
    return found
