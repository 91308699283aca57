"""A model's weights in memory, and a pass that shows its residual stream layer by layer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from probeaudit.errors import InputError
from probeaudit_services.models.prompting import TokenIds

Reader = Callable[[int, Tensor], None]
"""Takes a layer's number and its states, [inputs, tokens, width], which are valid only during the call."""


class _DeepEnough(Exception):  # noqa: N818 - It ends a pass early, and is no error.
    pass


@dataclass(frozen=True)
class Network:
    body: nn.Module
    """The embeddings, the blocks and the final norm."""
    blocks: nn.ModuleList
    """Fewer than the layers where they share weights, as in ALBERT."""
    language_model: PreTrainedModel | None
    """The body with its LM head. None unless the model is causal and the checkpoint has a head."""
    device: torch.device
    causal: bool
    pads_safely: bool = True
    """Whether inputs of unequal length can share a batch."""

    @torch.inference_mode()
    def run(self, inputs: Sequence[TokenIds], *, deepest: int, read: Reader) -> None:
        """Shows `read` layers 0 to `deepest`, and computes nothing beyond. Hold the shelf's lock."""
        layer = 0

        def show(states: Tensor) -> None:
            nonlocal layer
            read(layer, states)
            if layer == deepest:
                raise _DeepEnough
            layer += 1

        def before(_block: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            if layer == 0:
                show(block_input(args, kwargs))

        def after(_block: nn.Module, _args: tuple[Any, ...], output: Tensor | Sequence[Tensor]) -> None:
            show(output if isinstance(output, Tensor) else output[0])

        hooks = []
        try:
            hooks.append(self.blocks[0].register_forward_pre_hook(before, with_kwargs=True))
            hooks.extend(block.register_forward_hook(after) for block in self.blocks)
            with suppress(_DeepEnough):
                self.body(**self._batch(inputs))
                raise InputError(f"the model ran {max(layer - 1, 0)} blocks, fewer than its config states")
        finally:
            for hook in hooks:
                hook.remove()

    def _batch(self, inputs: Sequence[TokenIds]) -> dict[str, Tensor | bool]:
        """Pads on the right, which leaves every real token at its own position."""
        lengths = torch.tensor([len(ids) for ids in inputs])
        rows = [torch.from_numpy(ids.astype("int64")) for ids in inputs]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.device)
        if self.causal:
            # No token sees the padding after it, and attention is faster without a mask.
            return {"input_ids": ids, "use_cache": False}
        mask = torch.arange(ids.shape[1]) < lengths[:, None]
        return {"input_ids": ids, "attention_mask": mask.long().to(self.device)}


def block_input(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
    """The residual stream is the first tensor that a block is called with, under whatever name."""
    values = (*args, kwargs.get("hidden_states"), *kwargs.values())
    return next(value for value in values if isinstance(value, Tensor))


def find_blocks(body: nn.Module, *, layers: int) -> nn.ModuleList:
    """The heaviest list of modules, preferring those with one module a layer."""
    lists = [module for module in body.modules() if isinstance(module, nn.ModuleList) and len(module)]
    if not lists:
        raise InputError("the model has no list of blocks")
    return max(lists, key=lambda blocks: (len(blocks) == layers, sum(p.numel() for p in blocks.parameters())))


def is_out_of_memory(error: Exception) -> bool:
    # The CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "DefaultCPUAllocator" in str(error)
