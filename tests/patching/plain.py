"""Patching as anyone would write it: one text at a time, a hook, and every logit."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


class PlainHooks:
    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        body = self.model.base_model.get_decoder()
        self.blocks = body.h if hasattr(body, "h") else body.layers

    def ids(self, text):
        return self.tokenizer(text).input_ids

    def positions(self, text, span):
        offsets = self.tokenizer(text, return_offsets_mapping=True).offset_mapping
        return [at for at, (start, end) in enumerate(offsets) if start < span.end and end > span.start]

    def states(self, text, layer):
        seen = []
        self._logits(self.ids(text), layer, lambda states: seen.append(states[0].clone()))
        return seen[0]

    def readout(self, text, pair, layer=0, positions=(), states=None):
        def swap(hidden):
            if positions:
                hidden[0, positions] = states

        total, before = 0, len(self.ids(text))
        for sign, ending in ((1, pair.answer), (-1, pair.foil)):
            ids = self.ids(text + ending)
            scores = self._logits(ids[:-1], layer, swap).log_softmax(-1)
            total += sign * sum(scores[at - 1, ids[at]].item() for at in range(before, len(ids)))
        return total

    def effects(self, pair, layer, clean_site, corrupt_site, project=lambda difference: difference):
        """The two readouts, then denoising and noising."""
        clean, corrupt = self.readout(pair.clean, pair), self.readout(pair.corrupt, pair)
        first, second = (
            self.states(pair.clean, layer)[clean_site],
            self.states(pair.corrupt, layer)[corrupt_site],
        )
        step = project(first - second)
        return [
            clean,
            corrupt,
            self.readout(pair.corrupt, pair, layer, corrupt_site, second + step) - corrupt,
            clean - self.readout(pair.clean, pair, layer, clean_site, first - step),
        ]

    @torch.no_grad()
    def _logits(self, ids, layer, change):
        if layer:
            hook = self.blocks[layer - 1].register_forward_hook(lambda _block, _args, output: change(output))
        else:
            hook = self.blocks[0].register_forward_pre_hook(lambda _block, args: change(args[0]))
        with hook:
            return self.model(torch.tensor([ids]), use_cache=False).logits[0]
