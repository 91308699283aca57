"""The labels of the two control tasks."""

from collections.abc import Sequence

import numpy as np

from probeaudit.claims.metrics import Ints, numbered


def permuted_labels(labels: Ints, parts: Ints, *, seed: int) -> Ints:
    """Shuffles within each part, so that no test row's label reaches a training row."""
    random, permuted = np.random.default_rng([seed, 1]), labels.copy()
    for part in np.unique(parts):
        permuted[parts == part] = random.permutation(labels[parts == part])
    return permuted


def control_labels(labels: Ints, span_texts: Sequence[str], *, seed: int) -> Ints:
    """Gives each distinct span text one random label, blind to its true labels.

    In random order, each text joins the class that is furthest from its true share of the rows.
    Independent draws could leave a rare class empty, or swell it with one frequent text, and the two
    tasks' scores would then differ for that reason alone.
    """
    random, texts = np.random.default_rng([seed, 2]), numbered(span_texts)
    sizes, wanted = np.bincount(texts), np.bincount(labels)
    filled, label_of = np.zeros(len(wanted)), np.empty(len(sizes), dtype=np.intp)
    for text in random.permutation(len(sizes)):
        # Classes are judged as if half the text had joined, which keeps frequent texts out of rare ones.
        label_of[text] = label = np.argmin((filled + sizes[text] / 2) / wanted)
        filled[label] += sizes[text]
    return label_of[texts]
