import pytest

from tests.stack import Stack


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("home")) as stack:
        yield stack.client()


@pytest.fixture
def study(tiny_model):
    """The quickest that still uses every service."""
    return {"model": tiny_model, "interval": {"resamples": 200}, "probe": {"layer": 1, "c": 1, "folds": 2}}
