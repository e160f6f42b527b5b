"""The PyTorch twin of the network in speakerid/features/xvector.py, and how it is taught."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from scripts.learning.xvector_examples import WARPS, Examples
from speakerid.features.convolution import LayerShape
from speakerid.features.mfcc import COEFFICIENTS
from speakerid.features.xvector import LARGEST_RISE, LAYERS, VARIANCE_FLOOR

HIDDEN, TOP = 128, 512

_SCALES = torch.tensor([0.6] + [14.0] * (COEFFICIENTS - 1))
_HEAD = 192
_VOICES, _FRAMES = 80, 100
"""A batch is two excerpts of this length from each of this many voices."""
_TRACTS = 7
"""Classes for each speaker: neighbouring warps share one."""


class Network(nn.Module):
    """MFCCs and speech flags to the mean and spread of the last layer over the speech."""

    def __init__(self) -> None:
        super().__init__()
        widths = [COEFFICIENTS] + [HIDDEN] * (len(LAYERS) - 1)
        self.layers = nn.ModuleList(
            nn.Linear(width * shape.kernel_size, HIDDEN, bias=False)
            for width, shape in zip(widths, LAYERS, strict=True)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(HIDDEN) for _ in LAYERS)
        self.top = nn.Linear(HIDDEN, TOP)

    def forward(self, cepstra: Tensor, speech: Tensor) -> Tensor:
        energy = cepstra[..., :1]
        rise = energy.diff(dim=1, prepend=energy[:, :1]).clamp(-LARGEST_RISE, LARGEST_RISE)
        hidden = (torch.cat([rise, cepstra[..., 1:]], -1) / _SCALES).bfloat16()
        shares = functional.normalize(speech[:, None, :: LAYERS[0].stride] + 1e-4, p=1, dim=2)
        with torch.autocast("cpu", torch.bfloat16):
            for index, shape in enumerate(LAYERS):
                sums = self.layers[index](_taps(hidden, shape))
                outputs = self.norms[index](sums.flatten(0, 1)).relu_().view(sums.shape)
                hidden = hidden + outputs if index else outputs
            top = self.top(hidden).relu_()
            mean, square = (shares @ top)[:, 0].float(), (shares @ (top * top))[:, 0].float()
        return torch.cat([mean, ((square - mean * mean).relu() + VARIANCE_FLOOR).sqrt()], 1)

    @torch.no_grad()
    def arrays(self) -> dict[str, np.ndarray]:
        """The weights as the front end reads them, with the scales and batch norms folded in."""
        tensors = {"top.weight": self.top.weight.T, "top.bias": self.top.bias}
        for index, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            scale = norm.weight / (norm.running_var + norm.eps).sqrt()
            tensors[f"layer{index}.weight"] = layer.weight.T * scale
            tensors[f"layer{index}.bias"] = norm.bias - scale * norm.running_mean
        tensors["layer0.weight"] /= _SCALES.repeat(LAYERS[0].kernel_size)[:, None]
        return {name: tensor.half().contiguous().numpy() for name, tensor in tensors.items()}


class Loss(nn.Module):
    """Each excerpt must pick out its voice's other excerpt in the batch, and its class among all.

    The first works for voices that are never drawn twice; the second brings the close rivals.
    """

    def __init__(self, speakers: int) -> None:
        super().__init__()
        self.head = nn.Sequential(
            nn.BatchNorm1d(2 * TOP), nn.Linear(2 * TOP, _HEAD), nn.BatchNorm1d(_HEAD, affine=False)
        )
        self.centres = nn.Parameter(0.05 * torch.randn(speakers * _TRACTS, _HEAD))

    def forward(self, statistics: Tensor, classes: Tensor, margin: float) -> Tensor:
        vectors = functional.normalize(self.head(statistics))
        itself, twins = torch.eye(len(vectors)), torch.arange(len(vectors)) ^ 1
        pairs = vectors @ vectors.T - 9 * itself - margin * itself[twins]
        cosines = vectors.bfloat16() @ functional.normalize(self.centres).bfloat16().T
        by_class = functional.cross_entropy(30 * cosines.float(), classes)
        return functional.cross_entropy(15 * pairs, twins) + by_class / 2


def learn(rng: Generator, examples: Examples, updates: int) -> Network:
    """A network that tells the examples' voices apart."""
    network, loss = Network(), Loss(len(examples.lengths))
    optimisers = _optimisers(network, loss)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda update: _pace(update / updates))
        for optimiser in optimisers
    ]
    odds = np.sqrt(examples.lengths)
    for update in range(updates):
        speakers = rng.choice(len(odds), _VOICES, replace=False, p=odds / odds.sum())
        warps = rng.integers(WARPS, size=_VOICES)
        classes = torch.from_numpy((speakers * _TRACTS + warps * _TRACTS // WARPS).repeat(2))
        statistics = network(*examples.draw(rng, speakers, warps, 2, _FRAMES))
        value = loss(statistics, classes, margin=0.1 * min(1, 3 * update / updates))
        value.backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        if update % 500 == 0:
            print(f"update {update} of {updates}: loss {value.item():.2f}", flush=True)
    return network.eval()


def _optimisers(network: Network, loss: Loss) -> list[torch.optim.Optimizer]:
    """Muon for the matrices, and Adam for the rest."""
    parameters = [*network.parameters(), *loss.head.parameters()]
    matrices = [parameter for parameter in parameters if parameter.ndim == 2]
    rest = [parameter for parameter in parameters if parameter.ndim == 1]
    groups = [{"params": rest, "weight_decay": 0}, {"params": [loss.centres], "lr": 1e-2}]
    return [
        torch.optim.Muon(matrices, 5e-3, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, 4e-3, betas=(0.9, 0.98), weight_decay=0.1, fused=True),
    ]


def _pace(progress: float) -> float:
    return min(30 * progress + 0.02, 1, 1.4 * (1 - progress) + 0.01)


def _taps(rows: Tensor, shape: LayerShape) -> Tensor:
    """What each output of a layer reads, side by side."""
    padded = functional.pad(rows, (0, 0, shape.history, 0))
    starts = range(0, shape.kernel_size * shape.dilation, shape.dilation)
    span = rows.shape[1] - shape.stride + 1
    return torch.cat([padded[:, start : start + span : shape.stride] for start in starts], -1)
