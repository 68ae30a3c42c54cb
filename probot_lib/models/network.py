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
        # Only ReLU's gradient can do without its input, so only it can save a copy.
        self.activation = (
            torch.relu_ if settings.activation == "relu" else getattr(functional, settings.activation)
        )
        self.dropout, self.shortcuts = settings.dropout or 0.0, settings.shortcuts
        self.noise: nn.Module | None = None  # adds to each layer's outputs what random weights would
        self.layers = nn.ParameterList(
            _layer(*shape, generators) for shape in zip(widths, widths[1:], strict=False)
        )
        last = _layer(widths[-1] + features * self.shortcuts, bias.shape[1], generators) * 0.05
        last[..., -1] = bias
        self.last = nn.Parameter(last)

    def forward(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        """Dropout and weight noise act only when a generator is given."""
        if generator is None and x.shape[-1] > _CHUNK_ROWS:
            return torch.cat([self(part) for part in x.split(_CHUNK_ROWS, -1)], -1)
        inputs = self.last_inputs(x.expand(len(self.last), -1, -1), generator)
        return self._linear(len(self.layers), self.last, inputs, generator)

    def last_inputs(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        hidden = self._dropped(self.hidden(x, generator), generator)
        return torch.cat([hidden, x], 1) if self.shortcuts else hidden

    def hidden(self, x: Tensor, generator: Generator | None = None) -> Tensor:
        """The last hidden layer."""
        for depth, layer in enumerate(self.layers):
            inputs = self._dropped(x, generator) if depth else x
            change = self.activation(self._linear(depth, layer, inputs, generator))
            x = x + change if self.shortcuts and depth and x.shape == change.shape else change
        return x

    def _linear(self, depth: int, layer: Tensor, x: Tensor, generator: Generator | None) -> Tensor:
        outputs = _apply(layer, x)
        return (
            outputs if self.noise is None or generator is None else outputs + self.noise(depth, x, generator)
        )

    def _dropped(self, x: Tensor, generator: Generator | None) -> Tensor:
        """Masks act where a layer reads hidden units, not on the shortcut, so they fold into its weights."""
        if not self.dropout or generator is None:
            return x
        kept = torch.rand(x.shape, generator=generator, device=x.device) >= self.dropout
        return x * kept / (1 - self.dropout)


def _layer(inputs: int, outputs: int, generators: Sequence[Generator]) -> Tensor:
    uniform = torch.stack([torch.rand(outputs, inputs + 1, generator=generator) for generator in generators])
    return (2 * uniform - 1) * math.sqrt(3 / (inputs + 1))


def _apply(layer: Tensor, x: Tensor) -> Tensor:
    weights, bias = layer.split_with_sizes([layer.shape[-1] - 1, 1], -1)
    return torch.baddbmm(bias, weights, x)
