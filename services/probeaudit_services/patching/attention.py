"""Attention for a batch that is one row of tokens: the ends of many inputs, laid end to end.

Everything else in a block treats each token alone, so the model's own code runs unchanged on such a row.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedConfig
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from probeaudit.errors import ProbeAuditError

KeysAndValues = dict[int, tuple[Tensor, Tensor]]
"""By block, each [heads, tokens, head width]."""

_NAME = "probeaudit_tails"
_attend: ContextVar[Callable[..., tuple[Tensor, None]]] = ContextVar("attend")
AttentionInterface.register(_NAME, lambda *args, **kwargs: _attend.get()(*args, **kwargs))


@dataclass(frozen=True)
class Tail:
    """Tokens `start` to `end` of one input."""

    start: int
    end: int
    memory: KeysAndValues
    """Those of the whole input. They are read for the tokens before `start`."""


@contextmanager
def attending(config: PreTrainedConfig, tails: Sequence[Tail], blocks: range, keep: range) -> Iterator[None]:
    """For one pass through `blocks`. The tails' memories are filled in for the blocks in `keep`."""
    waiting = list(reversed(blocks))
    alike = [list(run) for _, run in groupby(tails, lambda tail: (tail.start, tail.end))]
    sizes = [len(run) * (run[0].end - run[0].start) for run in alike]

    def attend(
        module: nn.Module, query: Tensor, key: Tensor, value: Tensor, *_mask: Any, **options: Any
    ) -> tuple[Tensor, None]:
        block, outputs = waiting.pop(), []
        options.pop("attention_mask", None)
        for run, *parts in zip(
            alike, *(torch.split(each[0], sizes, 1) for each in (query, key, value)), strict=True
        ):
            queries, keys, values = (part.unflatten(1, (len(run), -1)).transpose(0, 1) for part in parts)
            start, end, mask = run[0].start, run[0].end, None
            if block in keep:
                for tail, *own in zip(run, keys.clone(), values.clone(), strict=True):
                    tail.memory[block] = (own[0], own[1])
            if start:
                keys, values = (
                    torch.cat([torch.stack([tail.memory[block][which][:, :start] for tail in run]), own], 2)
                    for which, own in enumerate((keys, values))
                )
                mask = torch.ones(1, 1, end - start, end, dtype=torch.bool, device=query.device).tril(start)
            output, _ = sdpa_attention_forward(module, queries, keys, values, mask, **options)
            outputs.append(output.flatten(0, 1))
        return torch.cat(outputs)[None], None

    usual, token = config._attn_implementation, _attend.set(attend)
    config._attn_implementation = _NAME
    try:
        yield
    finally:
        config._attn_implementation = usual
        _attend.reset(token)
    if waiting:
        raise ProbeAuditError("some of its blocks mix tokens by other means than attention")
