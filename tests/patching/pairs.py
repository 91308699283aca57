"""Pairs for the tiny models, in whose tokenizer each of these words is one token."""

import itertools
import random

from probeaudit.v1.patch_study_pb2 import PatchRow, Span

WORDS = ["quick", "brown", "fox", "jumps", "over", "lazy", "dog", "and", "cat", "sleeps", "sun", "limit"]


def span_of(word, text):
    return Span(start=text.rindex(word), end=text.rindex(word) + len(word))


def spanned(clean, corrupt, site, placebo, answer=" fox", foil=" dog"):
    return PatchRow(
        clean=clean,
        corrupt=corrupt,
        answer=answer,
        foil=foil,
        clean_span=span_of(site, clean),
        corrupt_span=span_of(site, corrupt),
        clean_placebo=span_of(placebo, clean),
        corrupt_placebo=span_of(placebo, corrupt),
    )


def even_pairs(count, *, groups=12):
    """Seven tokens each, which differ at position 3 alone."""
    openings = random.Random(0).sample(list(itertools.product(WORDS, repeat=3)), count)
    return [
        {
            "id": f"p{number}",
            "group": f"g{number % groups}",
            "clean": f"The {a} {b} fox {c} in the",
            "corrupt": f"The {a} {b} dog {c} in the",
            "answer": " sun",
            "foil": " cat",
        }
        for number, (a, b, c) in enumerate(openings)
    ]
