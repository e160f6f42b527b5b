"""Learn the VAD's weights: ``python -m scripts.learning.vad FILE``. Needs PyTorch."""

import argparse

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn
from torch.nn import functional

from scripts.learning import sources
from scripts.learning.vad_scenes import FRAMES, OTHER, PAUSE, SPEECH, Material, scene
from speakerid.features.mfcc import COEFFICIENTS, FRAMES_PER_STEP, LEAD_FRAMES
from speakerid.features.vad import (
    COLUMNS,
    DEPTH,
    FRAMES_PER_WINDOW,
    LAYERS,
    PEAK_FALL,
)

WIDTHS = (COLUMNS, 40, 64, 56, 48)
BATCH, STEPS = 64, 30
SPREADS = torch.tensor([2.5] + [14.0] * (COEFFICIENTS - 1) + [0.2] * (COLUMNS - COEFFICIENTS))
"""Roughly how much the level, each cepstrum and each voicing band vary."""


class Network(nn.Module):
    """The detector's layers, with the normalisation and dropout that only learning needs."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Conv1d(
                before, after, reach.kernel_size, reach.stride, dilation=reach.dilation, bias=False
            )
            for before, after, reach in zip(WIDTHS[:-1], WIDTHS[1:], LAYERS, strict=True)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in WIDTHS[1:])
        self.readout = nn.Linear(WIDTHS[-1], 1)

    def forward(self, frames: Tensor) -> Tensor:
        rows = (frames / SPREADS).transpose(1, 2)
        for reach, convolution, norm in zip(LAYERS, self.convolutions, self.norms, strict=True):
            rows = norm(convolution(functional.pad(rows, (reach.history, 0)))).relu()
            if reach is not LAYERS[0]:
                rows = functional.dropout(rows, 0.1, self.training)
        return self.readout(rows.transpose(1, 2))[..., 0]

    @torch.no_grad()
    def arrays(self) -> dict[str, np.ndarray]:
        """Plain weights and biases, with every scaling folded in."""
        tensors = {"readout": self.readout.weight[0], "offset": self.readout.bias}
        for index, norm in enumerate(self.norms):
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            weights = self.convolutions[index].weight.permute(2, 1, 0) * gain
            if index == 0:
                weights = weights / SPREADS[:, None]
            tensors[f"weights{index}"] = weights.flatten(0, 1)
            tensors[f"bias{index}"] = norm.bias - gain * norm.running_mean
        return {name: values.half().contiguous().numpy() for name, values in tensors.items()}


def make_scenes(count: int) -> tuple[Tensor, Tensor]:
    """The frames and labels of scenes, of which every second has speech."""
    rng = np.random.default_rng(0)
    talks = sources.train("commonvoice", most=500) | sources.train("speechocean", most=80)
    utterances = sources.background() + [np.concatenate(clips) for clips in talks.values()]
    words = [word for clips in sources.train("commands").values() for word in clips]
    material = Material(utterances, words, sources.noises(), sources.rooms())
    frames = np.empty((count, FRAMES, COLUMNS), np.float16)
    labels = np.empty((count, FRAMES), np.int8)
    for index in range(count):
        frames[index], labels[index] = scene(rng, material, spoken=index % 2 == 0)
    return torch.from_numpy(frames), torch.from_numpy(labels)


def as_heard(frames: Tensor) -> Tensor:
    """Scenes as the detector sees a stream: relative levels, and voicing once a window."""
    cepstra, voicing = frames.float().tensor_split([COEFFICIENTS], dim=2)
    energies = cepstra[..., 0].unflatten(1, (-1, FRAMES_PER_STEP))
    fall = PEAK_FALL * torch.arange(energies.shape[1])
    peaks = (energies.amax(2) + fall).cummax(1).values - fall
    levels = (energies - peaks[..., None]).clamp(min=-DEPTH).flatten(1)
    voicing = voicing[:, FRAMES_PER_WINDOW - 1 :: FRAMES_PER_WINDOW]
    parts = [levels[..., None], cepstra[..., 1:], voicing.repeat_interleave(FRAMES_PER_WINDOW, 1)]
    return torch.cat(parts, dim=2)


def draw_batch(frames: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Scenes at another tempo, phase and timbre, and their labels step by step."""
    chosen = torch.randint(len(frames), (BATCH, 1))
    tempo = torch.where(torch.rand(BATCH, 1) < 0.5, 1, 0.65 + 0.55 * torch.rand(BATCH, 1))
    times = (torch.arange(STEPS * FRAMES_PER_STEP) * tempo).long()
    times[:, LEAD_FRAMES:] += torch.randint(30, (BATCH, 1)) * (torch.rand(BATCH, 1) < 0.5)
    heard = as_heard(frames[chosen, times])
    heard[..., 1:COEFFICIENTS] += 4 * torch.randn(BATCH, 1, COEFFICIENTS - 1)
    return heard, labels[chosen, times].unflatten(1, (STEPS, FRAMES_PER_STEP))


def loss(odds: Tensor, labels: Tensor) -> Tensor:
    """Another sound taken for speech costs most, above all at its worst step; a pause, least."""
    speech = (labels == SPEECH).sum(2) >= 3
    other, pause = (labels == OTHER).all(2), (labels == PAUSE).all(2)
    costs = speech + 2.0 * other + 0.4 * pause
    # A clip of one word is over before the network has any context.
    costs[:, :4] *= 2
    worst = functional.softplus(odds.masked_fill(~other, -30).amax(1)).mean()
    return functional.binary_cross_entropy_with_logits(odds, speech.float(), costs) + 0.1 * worst


def learn(frames: Tensor, labels: Tensor, updates: int) -> Network:
    """Fit a new network."""
    torch.manual_seed(0)
    network = Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, updates, pct_start=0.1)
    for _ in range(updates):
        heard, truth = draw_batch(frames, labels)
        optimiser.zero_grad()
        loss(network(heard), truth).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def main(argv: list[str] | None = None) -> None:
    """Make scenes, learn from them, and write the weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=20_000)
    parser.add_argument("--updates", type=int, default=10_000)
    parser.add_argument("output", type=sources.new_file, help="a new file for the weights")
    options = parser.parse_args(argv)
    torch.set_num_threads(1)
    network = learn(*make_scenes(options.scenes), options.updates)
    data = "background/, train/, noise/ folds 1 and 2, six of rooms/"
    save_file(network.arrays(), options.output, sources.provenance("vad", data, seed=0))
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
