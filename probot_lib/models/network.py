"""The body: M multilayer perceptrons that run as one batched product."""

import math
from collections.abc import Sequence

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from probot_lib.settings import ModelSettings

_CHUNK_ROWS = 2048  # keeps the hidden layers in the processor's cache


class Network(nn.Module):
    """Maps (M, F, N) features to (M, P, N) outputs.

    Each layer is one (M, out, in + 1) matrix whose last column is the bias, so that the optimiser
    preconditions both together. With `shortcuts`, layers of equal width are residual, and the last
    layer also sees the inputs, so a linear trend costs no hidden units.
    """

    def __init__(
        self, features: int, bias: Tensor, settings: ModelSettings, generators: Sequence[Generator]
    ) -> None:
        """`bias` is the starting output, (M, P), with one generator for each member."""
        super().__init__()
        widths = [features, *(settings.hidden or [])]
        self.activation = getattr(functional, settings.activation)
        self.dropout, self.shortcuts = settings.dropout, settings.shortcuts
        self.layers = nn.ParameterList(
            _layer(*shape, generators) for shape in zip(widths, widths[1:], strict=False)
        )
        last = _layer(widths[-1] + features * self.shortcuts, bias.shape[1], generators) * 0.05
        last[..., -1] = bias
        self.last = nn.Parameter(last)

    def forward(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        """Dropout acts only when a generator is given."""
        if generator is None and x.shape[-1] > _CHUNK_ROWS:
            return torch.cat([self(part) for part in x.split(_CHUNK_ROWS, -1)], -1)
        x = x.expand(len(self.last), -1, -1)
        hidden = self.hidden(x, generator)
        return _apply(self.last, torch.cat([hidden, x], 1) if self.shortcuts else hidden)

    def hidden(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        """The last hidden layer."""
        for depth, layer in enumerate(self.layers):
            change = self.activation(_apply(layer, x))
            if self.dropout and generator is not None:
                kept = torch.rand(change.shape, generator=generator, device=x.device) >= self.dropout
                change = change * kept / (1 - self.dropout)
            x = x + change if self.shortcuts and depth and x.shape == change.shape else change
        return x


def _layer(inputs: int, outputs: int, generators: Sequence[Generator]) -> Tensor:
    uniform = torch.stack([torch.rand(outputs, inputs + 1, generator=generator) for generator in generators])
    return (2 * uniform - 1) * math.sqrt(3 / (inputs + 1))


def _apply(layer: Tensor, x: Tensor) -> Tensor:
    weights, bias = layer.split([layer.shape[-1] - 1, 1], -1)
    return torch.baddbmm(bias, weights, x)
