"""Swaps modules for faster ones that compute the same function from the same weights."""

from functools import cache

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

_FEW_TOKENS = 64
"""Below this, laying the weights out for oneDNN costs more than it saves."""


class _OneDnnLinear(nn.Linear):
    """torch sends float32 products to MKL, which is slower than oneDNN on AMD processors."""

    def forward(self, input: Tensor) -> Tensor:
        # The oneDNN operator has no gradient.
        if input.requires_grad or input.numel() < _FEW_TOKENS * self.in_features:
            return super().forward(input)
        return _onednn_linear(input, self.weight, self.bias)


def use_fast_kernels(body: nn.Module) -> None:
    for name, module in list(body.named_modules()):
        if type(module) is NewGELUActivation:
            # The same formula in one pass over memory, where transformers makes eight.
            body.set_submodule(name, nn.GELU(approximate="tanh"))
        elif type(module) is nn.Linear and _suits_onednn(module.weight):
            module.__class__ = _OneDnnLinear


def _suits_onednn(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32 and _onednn_works()


@cache
def _onednn_works() -> bool:
    """The operator is the one that torch's compiler uses. It is private, and not in every build."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    inputs, weight = torch.arange(24, dtype=torch.float32).reshape(2, 3, 4)
    try:
        return torch.equal(_onednn_linear(inputs, weight, None), inputs @ weight.T)
    except (AttributeError, RuntimeError):
        return False


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs
