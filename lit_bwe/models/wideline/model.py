"""Wideline: 8 kHz telephone speech in, aligned 16 kHz speech out, ten milliseconds at a time.

A predicted complex filter over neighbouring frames repairs the low band. The missing bands are two
excitations made from the input, its mirror image and its rectified frame, shaped by predicted gains.
"""

import copy
import math
from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_bwe.errors import UserError, require_positive
from lit_bwe.models.streaming import Memory, State, StreamingModel
from lit_bwe.models.wideline.layers import BinConv, FrameBlock
from lit_bwe.models.wideline.matrix_fourier import MatrixAnalysis, MatrixRectifier, MatrixSynthesis
from lit_bwe.models.wideline.spectra import (
    ALL_BINS,
    HOP,
    LOW_BINS,
    OVERLAP,
    WINDOW,
    Analysis,
    Complex,
    Rectifier,
    Synthesis,
)

FEATURES = 6
CONTEXT_CHANNELS = 4
LONGEST_MEMORY = 6000  # a minute
MOST_TAPS = 64
FLOOR_BANDS = 9


class WidelineModel(StreamingModel):
    """
    Args:
        width: Features per frame.
        dilations: One per frame block, which reads five frames this far apart.
        channels: Features per frequency bin.
        bin_layers: Convolutions across neighbouring bins.
        taps: The frames that the low-band filter reads, as ages. Each step below zero adds 10 ms of latency.
    """

    stride = HOP
    has_floor = True
    bands: Tensor
    turns: Tensor
    tap_offsets: Tensor
    hop_offsets: Tensor

    def __init__(
        self,
        width: int = 192,
        dilations: Sequence[int] = (1, 2, 4, 1, 2, 8, 1, 2, 16, 1, 32, 1),
        channels: int = 32,
        bin_layers: int = 4,
        taps: Sequence[int] = (0, 1, -1, 2, -2),
    ) -> None:
        super().__init__(
            width=width, dilations=list(dilations), channels=channels, bin_layers=bin_layers, taps=list(taps)
        )
        require_positive(width=width, channels=channels, dilations=min(dilations, default=1))
        if not 0 < len(taps) <= MOST_TAPS or max(4 * sum(dilations), *map(abs, taps)) > LONGEST_MEMORY:
            raise UserError(f"Wideline takes 1 to {MOST_TAPS} taps, and can remember at most {LONGEST_MEMORY} frames")
        self.lookahead = -min(0, *taps)
        self.spectra_kept = self.lookahead + max(1, *taps)
        self.delay = WINDOW - HOP + self.lookahead * HOP
        frames_read = max(3 + 4 * sum(dilations) + bin_layers, self.spectra_kept)
        self.context = 2 * WINDOW + max(frames_read, self.lookahead) * HOP

        self.analysis, self.rectifier, self.synthesis = Analysis(), Rectifier(), Synthesis()
        self.frame_input = nn.Linear(FEATURES * LOW_BINS, width)
        self.frame_blocks = nn.ModuleList(FrameBlock(width, dilation) for dilation in dilations)
        self.frame_norm = nn.LayerNorm(width)
        self.frame_to_bins = nn.Linear(width, CONTEXT_CHANNELS * LOW_BINS)
        self.frame_to_scale = nn.Linear(width, channels)
        self.bin_input = BinConv(FEATURES, channels, 3)
        self.bin_context = nn.Linear(CONTEXT_CHANNELS, channels, bias=False)
        self.bin_position = nn.Parameter(torch.zeros(LOW_BINS, channels))
        self.bin_layers = nn.ModuleList(BinConv(channels, channels, 2, 1 + i % 2) for i in range(bin_layers))
        self.filter_head = nn.Linear(channels, 2 * (len(taps) + 1))
        self.gain_head = nn.Linear(width, 2 * ALL_BINS)
        for head in (self.filter_head, self.gain_head):  # training starts from plain upsampling
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)

        advance = 2 * math.pi * torch.arange(LOW_BINS) * HOP / WINDOW  # each bin's phase step per hop
        angles = torch.tensor([-1, *taps])[:, None] * advance
        self.register_buffer("turns", torch.stack([angles.cos(), angles.sin()]), persistent=False)
        self.register_buffer("tap_offsets", self.spectra_kept - self.lookahead - torch.tensor(taps), persistent=False)
        self.register_buffer("hop_offsets", torch.arange(OVERLAP), persistent=False)
        distances = torch.linspace(0, FLOOR_BANDS - 1, LOW_BINS)[:, None] - torch.arange(FLOOR_BANDS)
        self.register_buffer("bands", F.relu(1 - distances.abs()), persistent=False)  # triangles that add up to one

    def hidden_matrices(self) -> list[nn.Parameter]:
        layers = [self.frame_input, *self.frame_blocks, self.frame_to_bins, self.bin_input, *self.bin_layers]
        return [parameter for layer in layers for parameter in layer.parameters() if parameter.ndim == 2]

    def for_export(self) -> Self:
        model = copy.deepcopy(self)
        model.add_module("analysis", MatrixAnalysis(self.analysis))
        model.add_module("rectifier", MatrixRectifier())
        model.add_module("synthesis", MatrixSynthesis(self.synthesis))
        return model

    def step(self, chunk: Tensor, state: State) -> tuple[Tensor, State]:
        """Under the caller's autocast, only the layers of `_predict` lose precision; the spectra stay in float32."""
        hops = _regrouped(chunk, HOP)
        memory = Memory(state, hops)
        windows = memory.windows(memory.extend("samples", hops, OVERLAP - 1), self.hop_offsets)
        spectrum = self.analysis(_regrouped(windows, OVERLAP * HOP))
        spectra = Complex(
            memory.extend("real", spectrum.real, self.spectra_kept),
            memory.extend("imag", spectrum.imag, self.spectra_kept),
        )
        power = spectra.power()
        energy = power.mean(-1, keepdim=True)
        phase = spectra.scaled(torch.rsqrt(power + 1e-12))
        weights, log_gains = self._predict(self._features(power, energy, phase), memory)

        now = self._aged(self.lookahead)
        rectified = self.rectifier(spectra[now])
        low = spectra[now] + self._repair(spectra, rectified, weights, memory)
        gains = torch.exp((log_gains - 4).clamp(max=5)) * torch.sqrt(energy[now] + 1e-20)
        mirrored_gain, rectified_gain = gains.split(ALL_BINS, -1)
        wide = (
            _widened(low)
            + _mirrored(phase[now]).scaled(mirrored_gain)
            + rectified.scaled(rectified_gain / torch.sqrt(rectified.power() + 1e-12))
        )
        floor = memory.next_state["floor"] = state.get("floor", energy.new_zeros(len(chunk), 1, 1))
        if "floor" in state:
            wide += _widened(spectra[now].scaled(self._shortfall(wide[..., :LOW_BINS], spectra[now], floor)))
        return self._overlap_add(self.synthesis(wide), memory), memory.next_state

    def _aged(self, age: int) -> tuple[slice, slice]:
        """Picks, from the extended spectra, the frame that lies `age` before each new one."""
        return slice(None), slice(self.spectra_kept - age, -age or None)

    def _features(self, power: Tensor, energy: Tensor, phase: Complex) -> Tensor:
        """Per bin: relative level, frame level, phase step over time, phase step over frequency."""
        newest = self._aged(0)
        current = phase[newest]
        over_time = current.times_conjugate(phase[self._aged(1)]) * Complex(*self.turns[:, 0])
        below = Complex(*(F.pad(part, (1, -1)) for part in (current.real, current.imag)))
        over_bins = current.times_conjugate(below)
        level = torch.log(energy[newest] + 1e-9)
        relative = (torch.log(power[newest] + 1e-9) - (level - 4)) / 3
        absolute = (level + 4) * power.new_full((LOW_BINS,), 1 / 4)
        return torch.cat([relative, absolute, over_time.real, over_time.imag, over_bins.real, over_bins.imag], -1)

    def _predict(self, features: Tensor, memory: Memory) -> tuple[Complex, Tensor]:
        """Returns the low-band filter, (batch, time, taps + 1, bins), and the log gains of the two excitations."""
        frames = self.frame_input(features[:, :, None]).float()
        for index, block in enumerate(self.frame_blocks):
            frames = block(frames, memory, f"frames{index}")
        frames = self.frame_norm(frames)

        planes = memory.extend("features", _regrouped(features, FEATURES, LOW_BINS), self.bin_input.history)
        context = self.bin_context(_regrouped(self.frame_to_bins(frames), LOW_BINS, CONTEXT_CHANNELS))
        bins = self.bin_input(planes.transpose(2, 3)) + context + self.bin_position.to(context.dtype)
        # Here and for the bias, `expand` spares ONNX Runtime a slow broadcast over a few channels at a time.
        bins = bins * (1 + self.frame_to_scale(frames)).expand(-1, -1, LOW_BINS, -1)
        for index, layer in enumerate(self.bin_layers):
            bins = bins + layer(memory.extend(f"bins{index}", F.gelu(bins), 1))
        weights = F.linear(F.gelu(bins), self.filter_head.weight).transpose(2, 3)
        weights = weights.float() + self.filter_head.bias[:, None].expand(-1, LOW_BINS)
        real, imag = weights.split(len(self.tap_offsets) + 1, 2)
        with torch.autocast(features.device.type, enabled=False):  # an exponential follows
            return Complex(real, imag), self.gain_head(frames.float()).squeeze(2)

    def _repair(self, spectra: Complex, rectified: Complex, weights: Complex, memory: Memory) -> Complex:
        """What the filter adds to the low band, from neighbouring frames and from the rectified one."""
        taps = Complex(memory.windows(spectra.real, self.tap_offsets), memory.windows(spectra.imag, self.tap_offsets))
        taps = taps * Complex(*self.turns[:, 1:])
        extra = rectified[:, :, None, :LOW_BINS]
        terms = Complex(torch.cat([taps.real, extra.real], 2), torch.cat([taps.imag, extra.imag], 2)) * weights
        return Complex(terms.real.sum(2), terms.imag.sum(2))

    def _shortfall(self, output: Complex, given: Complex, floor: Tensor) -> Tensor:
        """The share of each bin of the input to add, so that no band of the output falls below `floor` times it."""
        energy = given.power() @ self.bands + 1e-20
        share = torch.sqrt(output.power() @ self.bands / energy)
        in_phase = (output.real * given.real + output.imag * given.imag) @ self.bands / energy
        # Of a faint remainder, only the part in phase with the input outlasts the overlap-add.
        kept = in_phase + (share - in_phase) * share.clamp(max=1)
        return F.relu(floor - kept) @ self.bands.T

    def _overlap_add(self, frames: Tensor, memory: Memory) -> Tensor:
        """Each output hop is the first piece of its frame, plus the second of the frame before, and so on."""
        pieces = _regrouped(memory.extend("output", frames, OVERLAP - 1), 2 * HOP)
        rows = OVERLAP * memory.times + (OVERLAP - 1) * (1 + self.hop_offsets)
        return _regrouped(pieces[:, rows].sum(2))


def _regrouped(tensor: Tensor, *sizes: int) -> Tensor:
    """(batch, whatever is left, *sizes), in the one form that ONNX Runtime needs no shape arithmetic for."""
    return tensor.reshape(tensor.shape[0], -1, *sizes)


def _widened(low: Complex) -> Complex:
    return Complex(*(F.pad(part, (0, ALL_BINS - LOW_BINS)) for part in (low.real, low.imag)))


def _mirrored(low: Complex) -> Complex:
    """The wideband spectrum that putting a zero after every sample would give."""
    image = low[..., :-1]
    return Complex(torch.cat([low.real, image.real.flip(-1)], -1), torch.cat([low.imag, -image.imag.flip(-1)], -1))
