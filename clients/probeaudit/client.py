"""The Python client."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from types import TracebackType
from typing import Any, Self, TypeVar

import grpc
from numpy.typing import ArrayLike

from probeaudit import compute
from probeaudit.connection import Connection
from probeaudit.datasets.rows import ProbeData, read_probe_rows
from probeaudit.datasets.tables import Source
from probeaudit.errors import CancelledError, InputError, ProbeAuditError, from_failure
from probeaudit.results import Result
from probeaudit.studies import check_study, load_study, parse_study, settings_only
from probeaudit.tensors import Floats
from probeaudit.v1 import orchestrator_pb2 as api
from probeaudit.v1.dataset_pb2 import Dataset
from probeaudit.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from probeaudit.v1.result_pb2 import Findings
from probeaudit.v1.study_pb2 import Study
from probeaudit.wire import batches

StudySource = Study | Mapping[str, Any] | str | os.PathLike[str]
OnProgress = Callable[[api.Operation], None]
Request = TypeVar("Request")
Response = TypeVar("Response")

_WATCH_SECONDS = 30
_CANCEL_SECONDS = 3


class Client:
    """Talks to the server at `address` or, with none, to services of its own in a child process.

    `token` and `ca` (a PEM file of certificates to trust) default to PROBEAUDIT_TOKEN and PROBEAUDIT_CA.
    Nothing starts or connects before the first call that needs it.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        ca: str | os.PathLike[str] | None = None,
    ) -> None:
        self._address, self._token, self._ca = address, token, ca

    def run(
        self, study: StudySource, data: Source | None = None, *, on_progress: OnProgress | None = None
    ) -> Result:
        """Runs a study to its end. Interrupting this cancels it.

        `study` is a study file's path, or its content as a dict or a message. `data` takes the place of
        its `probe.data`: a path, a list of dicts or a DataFrame.
        """
        parsed, rows = _read(study, data)
        with _located(study, rows):
            operation = self._submit(parsed, rows, None)
            try:
                return self.wait(operation.id, on_progress=on_progress)
            except KeyboardInterrupt:
                with suppress(grpc.RpcError):
                    request = api.CancelOperationRequest(id=operation.id)
                    self._stub.CancelOperation(request, _CANCEL_SECONDS, self._connection.metadata)
                raise

    def submit(
        self, study: StudySource, data: Source | None = None, *, request_id: str | None = None
    ) -> api.Operation:
        """Queues a study and returns at once. The same `request_id` gives the same operation."""
        parsed, rows = _read(study, data)
        with _located(study, rows):
            return self._submit(parsed, rows, request_id)

    def wait(self, operation_id: str, *, on_progress: OnProgress | None = None) -> Result:
        """Follows an operation to its end, and returns its result or raises its failure."""

        def watch() -> api.Operation:
            # Each stretch is a call of its own, so patience with a restarting server starts afresh.
            until = time.monotonic() + _WATCH_SECONDS
            request = api.WatchOperationRequest(id=operation_id)
            updates = self._stub.WatchOperation(request, metadata=self._connection.metadata)
            try:
                for update in updates:
                    if on_progress is not None:
                        on_progress(update.operation)
                    if time.monotonic() > until:
                        break
            finally:
                updates.cancel()
            return update.operation

        # One answer first, since only a server that has answered is waited for when it restarts.
        self.operation(operation_id)
        while (operation := self._connection.call(watch)).state in (api.STATE_QUEUED, api.STATE_RUNNING):
            pass
        if operation.state == api.STATE_FAILED:
            raise from_failure(operation.failure)
        if operation.state == api.STATE_CANCELLED:
            raise CancelledError(f"study {operation_id} was cancelled")
        return self.fetch(operation_id)

    def fetch(self, operation_id: str) -> Result:
        """The result of an operation that has succeeded."""
        request = api.FetchResultRequest(id=operation_id)
        parts = self._connection.call(
            lambda: list(self._stub.FetchResult(request, metadata=self._connection.metadata))
        )
        findings, files = Findings(), dict[str, bytearray]()
        for part in parts:
            findings.MergeFrom(part.findings)
            if part.HasField("evidence"):
                files.setdefault(part.evidence.name, bytearray()).extend(part.evidence.data)
        return Result(findings, {name: bytes(data) for name, data in files.items()})

    def operation(self, operation_id: str) -> api.Operation:
        return self._ask(self._stub.GetOperation, api.GetOperationRequest(id=operation_id)).operation

    def operations(self, *, page_size: int = 50) -> Iterator[api.Operation]:
        """The team's operations, newest first. Pages are fetched as they are needed."""
        request = api.ListOperationsRequest(page_size=page_size)
        while True:
            page = self._ask(self._stub.ListOperations, request)
            yield from page.operations
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def cancel(self, operation_id: str) -> api.Operation:
        return self._ask(self._stub.CancelOperation, api.CancelOperationRequest(id=operation_id)).operation

    def delete(self, operation_id: str) -> None:
        """Removes an operation that has ended, with its result."""
        self._ask(self._stub.DeleteOperation, api.DeleteOperationRequest(id=operation_id))

    def upload(self, data: Source, columns: Mapping[str, Any] | None = None) -> Dataset:
        """Stores rows on the server. A study's `probe.data` then takes the dataset's hash."""
        mapped = settings_only(probe={"columns": columns}).probe.columns
        rows = read_probe_rows(data, mapped)
        with _located({}, rows):
            return self._upload(rows)

    def delete_dataset(self, dataset_hash: str) -> None:
        self._ask(self._stub.DeleteDataset, api.DeleteDatasetRequest(hash=dataset_hash))

    def team(self) -> api.GetTeamResponse:
        """The team's quotas, usage and datasets, and the models that it may name."""
        return self._ask(self._stub.GetTeam, api.GetTeamRequest())

    def extract(
        self,
        model: str,
        texts: Sequence[str],
        spans: Sequence[tuple[int, int] | None] | None = None,
        *,
        layers: Sequence[int] = (),
        pooling: str = "mean",
        bos: bool | None = None,
        chat: bool = False,
    ) -> Floats:
        """Returns activations as [texts, layers, width]: at each span, or else at the last token."""
        study = settings_only(model=model, bos=bos, chat=chat, probe={"pooling": pooling})
        return compute.extract(self._connection, study, texts, spans, layers)

    def fit_probe(
        self,
        features: ArrayLike,
        labels: Sequence[Any],
        groups: Sequence[Any] | None = None,
        *,
        folds: int = 5,
        c: float | None = None,
        pca: int | None = None,
        balanced: bool = False,
        seed: int = 0,
    ) -> list[Any]:
        """Probes [rows, features] under grouped, nested folds, and returns each row's held-out prediction."""
        study = settings_only(seed=seed, probe={"folds": folds, "c": c, "pca": pca, "balanced": balanced})
        return compute.fit_probe(self._connection, study, features, labels, groups)

    def close(self) -> None:
        """Hangs up. Services of this client's own stop, and their unfinished studies are cancelled."""
        if "_connection" in vars(self):
            vars(self).pop("_connection").close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.close()

    @cached_property
    def _connection(self) -> Connection:
        return Connection(self._address, token=self._token, ca=self._ca)

    @property
    def _stub(self) -> OrchestratorServiceStub:
        return OrchestratorServiceStub(self._connection.channel)

    def _ask(self, method: "grpc.UnaryUnaryMultiCallable[Request, Response]", request: Request) -> Response:
        return self._connection.call(lambda: method(request, metadata=self._connection.metadata))

    def _upload(self, data: ProbeData) -> Dataset:
        def send() -> Dataset:
            requests = (api.UploadDatasetRequest(probe_rows=batch) for batch in batches(data.rows))
            return self._stub.UploadDataset(requests, metadata=self._connection.metadata).dataset

        return self._connection.call(send)

    def _submit(self, study: Study, data: ProbeData | None, request_id: str | None) -> api.Operation:
        if data is not None:
            study.probe.data = self._upload(data).hash
        request = api.SubmitStudyRequest(study=study, request_id=request_id or str(uuid.uuid4()))
        return self._ask(self._stub.SubmitStudy, request).operation


def _read(source: StudySource, data: Source | None) -> tuple[Study, ProbeData | None]:
    """Checks all that can be checked here. The rows are None where the server already has them."""
    if isinstance(source, Study):
        study = Study.FromString(source.SerializeToString())
        check_study(study)
    elif isinstance(source, Mapping):
        study = parse_study({"probe": {}, **source})
    else:
        study = load_study(source)
    if data is None and study.probe.data.startswith("sha256:"):
        return study, None
    if data is None and not study.probe.data:
        raise InputError("the study has no data. Give `data:` under `probe:`, with the path of your rows.")
    return study, read_probe_rows(study.probe.data if data is None else data, study.probe.columns)


@contextmanager
def _located(study: StudySource, data: ProbeData | None) -> Iterator[None]:
    """Names the file behind a fault that the server found, which knows no files."""
    try:
        yield
    except ProbeAuditError as error:
        if error.row is not None and data is not None:
            raise data.locate(error) from None
        if type(error) is InputError and isinstance(study, str | os.PathLike):
            raise InputError(f"{os.fspath(study)}: {error}") from None
        raise
