import pytest

from probeaudit.datasets.code import label_code
from tests.code.marked import SUFFIXES


@pytest.fixture
def label(tmp_path):
    """Labels one program."""

    def label(source, language="python", target="boolean", **options):
        file = tmp_path / f"p{SUFFIXES[language]}"
        file.write_bytes(source if isinstance(source, bytes) else source.encode())
        return label_code(file, target=target, **options)

    return label
