import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from probeaudit.errors import InputError
from probeaudit.requests import surface_requests
from probeaudit.v1 import surface_pb2 as pb
from probeaudit.v1.dataset_pb2 import ProbeRow
from probeaudit.v1.fitting_pb2 import Task
from probeaudit_services.fitting.problems import Problem
from probeaudit_services.surface.learners import Ngrams
from probeaudit_services.surface.servicer import SurfaceServicer
from probeaudit_services.surface.views import CLOSE, OPEN, REPEAT, SITE, VIEWS, Cut
from tests.planted import group_noise_rows

CODE = "i = 0\r\nif i and items[i]: pi = i_2\r\nprint(i)"


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        (pb.FAMILY_SPAN, "i"),
        (pb.FAMILY_MASKED_LINE, "if # and items[~]: pi = i_2"),
        (pb.FAMILY_MASKED_WINDOW, "~ = 0\r\nif # and items[~]: pi = i_2\r\nprint(~)"),
        (pb.FAMILY_TEXT, "i = 0\r\nif <i> and items[i]: pi = i_2\r\nprint(i)"),
        (pb.FAMILY_LINE_TO_SITE, "if <i>"),
        (pb.FAMILY_TEXT_TO_SITE, "i = 0\r\nif <i>"),
    ],
)
def test_what_each_family_reads(family, expected):
    view = VIEWS[family](Cut.of(ProbeRow(text=CODE, start=10, end=11)))
    assert view.translate(str.maketrans(SITE + REPEAT + OPEN + CLOSE, "#~<>")) == expected


def test_the_window_is_120_characters_each_way():
    view = VIEWS[pb.FAMILY_MASKED_WINDOW](
        Cut.of(ProbeRow(text="a" * 200 + " x " + "b" * 200, start=201, end=202))
    )
    assert view == f"{'a' * 119} {SITE} {'b' * 119}"


def test_without_a_span_the_last_word_stands_in():
    assert Cut.of(ProbeRow(text="Paris is in France. \n")) == Cut("Paris is in ", "France.", " \n")


def test_counting_once_equals_a_vocabulary_from_the_training_rows():
    rows = group_noise_rows(groups=80, size=2)
    texts, labels = [row["text"] for row in rows], np.array([row["label"] == "a" for row in rows], dtype=int)
    plain = make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(2, 4), lowercase=False, sublinear_tf=True),
        LogisticRegression(C=10, tol=1e-8, max_iter=5000),
    )
    framed = [f"\x02{text}\x03" for text in texts]
    expected = plain.fit(framed[:80], labels[:80]).predict(framed)
    (found,) = Ngrams(texts, words=False).path(
        Problem(np.arange(80), labels[:80], np.arange(160), [10], False)
    )
    assert found.values.argmax(axis=1).tolist() == expected.tolist()


def accuracy(family, rows, labels, view=""):
    plan = pb.SurfacePlan(
        family=family, view=view, task=Task(labels=labels, classes=2, parts=np.arange(len(rows)) % 3)
    )
    fit = SurfaceServicer(threads=2).FitSurface(surface_requests(plan, rows)).fit
    return np.mean(
        [labels[r] == p for split in fit.splits for r, p in zip(split.rows, split.predictions, strict=True)]
    )


def test_boosting_finds_what_a_linear_model_cannot():
    values = np.random.default_rng(0).normal(size=150)
    rows, labels = [ProbeRow(text="t", features={"x": x}) for x in values], (abs(values) > 0.67).astype(int)
    assert accuracy(pb.FAMILY_FEATURES_BOOSTED, rows, labels) > 0.9
    assert accuracy(pb.FAMILY_FEATURES_LINEAR, rows, labels) < 0.8
    assert accuracy(pb.FAMILY_FEATURES_LINEAR, rows, (values > 0).astype(int)) > 0.9


def test_a_view_of_one_character_or_none_can_be_learned():
    labels = np.arange(60) % 2
    rows = [ProbeRow(text="t", views={"hint": "i" * label}) for label in labels]
    assert accuracy(pb.FAMILY_VIEW, rows, labels, "hint") == 1


@pytest.mark.parametrize(
    "family", [pb.FAMILY_MASKED_LINE, pb.FAMILY_TEXT, pb.FAMILY_WORDS, pb.FAMILY_POSITION]
)
def test_the_surface_sees_indentation(family):
    labels = np.arange(60) % 2
    texts = [f"if {n % 7}:\n{' ' * (8 + 4 * label)}x" for n, label in enumerate(labels)]
    assert (
        accuracy(family, [ProbeRow(text=text, start=len(text) - 1, end=len(text)) for text in texts], labels)
        == 1
    )


@pytest.mark.parametrize("odd", [ProbeRow(text="t"), ProbeRow(text="t", start=0, end=9, views={"hint": "a"})])
def test_a_direct_call_checks_its_rows(odd):
    with pytest.raises(InputError, match=r"^row 6: "):
        accuracy(pb.FAMILY_VIEW, [*[ProbeRow(text="t", views={"hint": "a"})] * 5, odd], [0, 1] * 3, "hint")
