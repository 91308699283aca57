import uuid

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from probeaudit.errors import ProbeAuditError
from probeaudit_services.blobs import Blobs


def test_an_object_stores_outage_is_ridden_out(monkeypatch):
    blobs, faults, real = (
        Blobs(f"memory://{uuid.uuid4().hex}"),
        [ConnectionError()] * 2,
        MemoryFileSystem.cat_file,
    )
    blobs.put("a", b"content")

    def flaky(*arguments, **options):
        if faults:
            raise faults.pop()
        return real(*arguments, **options)

    monkeypatch.setattr(MemoryFileSystem, "cat_file", flaky)
    assert (blobs.get_range("a", 1, 4), faults) == (b"ont", [])
    assert blobs.get_range("absent", 0, 1) == b""


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ProbeAuditError, match=r"the blob store failed: .*file"):
        Blobs(str(tmp_path / "file")).put("a/b", b"")
