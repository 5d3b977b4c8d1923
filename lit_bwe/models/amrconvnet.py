"""AMRConvNet (Jose, 2020): a U-Net on the waveform that adds a correction to the upsampled input."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lit_bwe.dsp.convolution import convolve
from lit_bwe.errors import UserError
from lit_bwe.models.base import Model

INTERPOLATION_TAPS = 64
OUTPUT_KERNEL = 9
MOST_LAYERS = 16  # each halves the rate


class Conv(nn.Conv1d):
    """A centred convolution over (batch, time, channels)."""

    def reset_parameters(self) -> None:
        """Weights keep a signal's variance. Random biases would come out of the decoder's shuffles as steady tones."""
        nn.init.kaiming_normal_(self.weight, nonlinearity="linear")
        nn.init.zeros_(self.get_parameter("bias"))

    def forward(self, signal: Tensor) -> Tensor:
        assert self.bias is not None
        return convolve(signal, self.weight, self.bias, self.stride[0])


class AMRConvNetModel(Model):
    """The network. Its defaults are the paper's.

    Args:
        filters: The number of kernels in each encoder layer. The decoder mirrors the encoder.
        kernels: The odd kernel size of each encoder layer.
        depth: Use only this many layers of `filters` and `kernels`, repeating their last if they are shorter.
        dropout: The share of each layer's outputs that training drops.
        input_scale: The network sees the signal times this, and its correction is divided by it.
        pre_emphasis: The network sees each sample less this share of the one before, which evens out speech's tilt.
    """

    interpolator: Tensor

    def __init__(
        self,
        filters: Sequence[int] = (256, 512, 512, 512, 512, 512),
        kernels: Sequence[int] = (65, 33, 33, 17, 9, 9),
        depth: int | None = None,
        dropout: float = 0.5,
        input_scale: float = 1.0,
        pre_emphasis: float = 0.0,
    ) -> None:
        if depth is not None:
            depth = min(depth, MOST_LAYERS + 1)  # enough to be refused
            filters, kernels = ([*sizes, *list(sizes[-1:]) * depth][: max(depth, 0)] for sizes in (filters, kernels))
        _check(filters, kernels, dropout, input_scale)
        scaling = {"input_scale": input_scale, "pre_emphasis": pre_emphasis}
        super().__init__(filters=list(filters), kernels=list(kernels), dropout=dropout, **scaling)
        self.dropout, self.input_scale, self.pre_emphasis = dropout, input_scale, pre_emphasis
        self.encoder = nn.ModuleList(map(Conv, [1, *filters], filters, kernels, [2] * len(filters)))

        # A decoder layer makes two samples of each; the last one's `filters[0]` kernels give half as many channels.
        widths = [*filters[:0:-1], (filters[0] + 1) // 2]
        inputs = [filters[-1], *map(sum, zip(widths, filters[-2::-1], strict=False))]
        self.decoder = nn.ModuleList(map(Conv, inputs, [2 * width for width in widths], kernels[::-1]))
        self.output = Conv(widths[-1], 1, OUTPUT_KERNEL)
        for parameter in self.output.parameters():  # training starts from plain upsampling
            nn.init.zeros_(parameter)

        offsets = torch.arange(INTERPOLATION_TAPS) - (INTERPOLATION_TAPS - 1) / 2
        window = torch.kaiser_window(INTERPOLATION_TAPS, periodic=False, beta=8.0)
        self.register_buffer("interpolator", (torch.sinc(offsets) * window)[None, None], persistent=False)
        self.stride = 2 ** (len(filters) - 1)
        reach = sum(3 * (kernel // 2 + 1) * 2**level for level, kernel in enumerate(kernels)) + OUTPUT_KERNEL
        self.context = (reach + INTERPOLATION_TAPS) // 2 + 2

    def forward(self, narrow: Tensor) -> Tensor:
        length = narrow.shape[1]
        upsampled = self.upsample(F.pad(narrow, (0, (length + self.stride - 1) // self.stride * self.stride - length)))
        signal = (upsampled - self.pre_emphasis * F.pad(upsampled, (1, 0))[:, :-1])[..., None] * self.input_scale
        skips = []
        for layer in self.encoder:
            signal = F.leaky_relu(F.dropout(layer(signal), self.dropout, self.training), 0.2)
            skips.append(signal)
        skips.pop()
        for layer in self.decoder:
            signal = F.relu(F.dropout(layer(signal), self.dropout, self.training))
            signal = signal.reshape(narrow.shape[0], -1, signal.shape[2] // 2)
            if skips:
                signal = torch.cat([signal, skips.pop()], 2)
        return (upsampled + self.output(signal)[..., 0] / self.input_scale)[:, : 2 * length]

    def upsample(self, narrow: Tensor) -> Tensor:
        padded = F.pad(narrow, (INTERPOLATION_TAPS // 2 - 1, INTERPOLATION_TAPS // 2))
        with torch.autocast(narrow.device.type, enabled=False):  # these samples go straight to the output
            between = F.conv1d(padded[:, None], self.interpolator)[:, 0]
        return torch.stack([narrow, between], 2).flatten(1)

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [layer.get_parameter("weight") for layer in (*self.encoder[1:], *self.decoder)]

    def macs_per_second(self) -> float:
        """As direct convolutions, which is how other work counts them."""
        levels = enumerate(zip(self.encoder, reversed(self.decoder), strict=True), 1)
        layers = [(0, self.output), *((level, layer) for level, pair in levels for layer in pair)]
        return sum(layer.get_parameter("weight").numel() * self.output_rate / 2**level for level, layer in layers)


def _check(filters: Sequence[int], kernels: Sequence[int], dropout: float, input_scale: float) -> None:
    if not filters or len(filters) != len(kernels):
        raise UserError(f"filters and kernels need one entry for each layer, not {len(filters)} and {len(kernels)}")
    if len(filters) > MOST_LAYERS:
        raise UserError(f"AMRConvNet can have at most {MOST_LAYERS} layers")
    if min(filters) < 1 or any(kernel < 1 or kernel % 2 == 0 for kernel in kernels):
        raise UserError(f"filters must be positive and kernels odd, not {list(filters)} and {list(kernels)}")
    if not 0 <= dropout < 1 or input_scale <= 0:
        raise UserError(f"dropout must be in [0, 1) and input_scale above 0, not {dropout} and {input_scale}")
