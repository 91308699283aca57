import pytest

from tests.cluster.studies import make_rows, run_by_command
from tests.planted import write_study
from tests.tiny_models import save_tiny_model


@pytest.fixture(scope="session")
def wide_model(tmp_path_factory):
    """Wide enough for a few hundred rows to outgrow a small Redis."""
    return save_tiny_model("qwen2", tmp_path_factory.mktemp("model") / "tiny", hidden_size=128)


@pytest.fixture(scope="session")
def usual_rows():
    return make_rows(400)


@pytest.fixture(scope="session")
def embedded_findings(tmp_path_factory, wide_model, usual_rows):
    return run_by_command(write_study(tmp_path_factory.mktemp("embedded"), wide_model, usual_rows))
