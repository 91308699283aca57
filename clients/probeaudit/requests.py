"""Cuts the inputs of the fitting services into streams of requests."""

from collections.abc import Iterable, Iterator

from probeaudit import tensors
from probeaudit.tensors import Floats
from probeaudit.v1.dataset_pb2 import ProbeRow
from probeaudit.v1.probing_pb2 import FitProbesRequest, ProbePlan
from probeaudit.v1.surface_pb2 import FitSurfaceRequest, SurfacePlan
from probeaudit.wire import batches


def probe_requests(plan: ProbePlan, features: Floats) -> Iterator[FitProbesRequest]:
    yield FitProbesRequest(plan=plan)
    for piece in tensors.pieces(features):
        yield FitProbesRequest(rows=tensors.encode(features[piece]))


def surface_requests(plan: SurfacePlan, rows: Iterable[ProbeRow]) -> Iterator[FitSurfaceRequest]:
    yield FitSurfaceRequest(plan=plan)
    for batch in batches(rows):
        yield FitSurfaceRequest(rows=batch)
