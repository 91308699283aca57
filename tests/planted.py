"""Rows whose right outcomes are known in advance."""

import random
import string

from probeaudit.datasets._formats.json_values import write_json_lines

WORDS = "the quick brown fox jumps over lazy dog cat sleeps sun items limit found item user system".split()  # noqa: SIM905


def spanned(before, word, after, label, group):
    start = len(before)
    return {
        "text": before + word + after,
        "start": start,
        "end": start + len(word),
        "label": label,
        "group": group,
    }


def sentence(rng, words):
    return " ".join(rng.choices(WORDS, k=words))


def surface_rows(count=240, seed=0):
    """The word after the site gives the label. A causal model cannot see it."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        label = rng.choice(["red", "green"])
        rows.append(spanned(f"{sentence(rng, 4)} ", rng.choice(WORDS), f" {label}", label, f"g{number}"))
    return rows


def lexical_rows(count=240, seed=0):
    """The span's own word gives the label."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        word = rng.choice(WORDS)
        label = "odd" if WORDS.index(word) % 2 else "even"
        rows.append(spanned(f"{sentence(rng, 4)} ", word, f" {sentence(rng, 2)}", label, f"g{number}"))
    return rows


def group_noise_rows(groups=60, size=5, seed=0):
    """Each group has its own word and one random label: only a leak between folds could predict it."""
    rng, rows = random.Random(seed), []
    for number in range(groups):
        word, label = "".join(rng.choices(string.ascii_lowercase, k=7)), rng.choice("ab")
        rows += [spanned(f"{sentence(rng, 3)} ", word, "", label, f"g{number}") for _ in range(size)]
    return rows


def small_rows(seed=0, count=40):
    """For tests that are about something other than the claims. Each seed gives other texts."""
    return [{"text": f"{seed} {row['text']}", "label": row["label"]} for row in surface_rows(count, seed)]


def written(path, rows):
    write_json_lines(rows, path)
    return str(path)


def write_study(folder, model, rows, extra=""):
    written(folder / "rows.jsonl", rows)
    (folder / "study.yaml").write_text(f"model: {model}\nprobe:\n  data: rows.jsonl\n{extra}")
    return folder / "study.yaml"
