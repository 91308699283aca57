import warnings

import pytest

from tests.report.made_up import AWKWARD, everything


@pytest.fixture(scope="session")
def awkward():
    return everything(AWKWARD)


@pytest.fixture(scope="session")
def folder(awkward, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    with warnings.catch_warnings():
        # Such as a figure whose labels leave it no room.
        warnings.simplefilter("error", UserWarning)
        awkward.save(folder)
    return folder
