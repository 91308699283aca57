import grpc
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from grpc_status import rpc_status

from probeaudit.errors import InputError, LimitError
from probeaudit.studies import parse_study
from probeaudit.v1.orchestrator_pb2 import GetTeamRequest
from probeaudit.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from probeaudit_services.orchestrator.call_limits import CallLimiter
from probeaudit_services.settings import Limits
from tests import planted
from tests.stack import Stack

ROWS = planted.small_rows()


@pytest.mark.parametrize(
    ("limits", "says"),
    [
        ({"rows": 39}, "limit of 39"),
        ({"text_characters": 10}, r"row 1 \(id 1\): a text has \d+ characters"),
        ({"upload_bytes": 500}, "limit of 500 bytes"),
    ],
)
def test_input_past_a_limit_is_refused_and_nothing_is_stored(tmp_path, study, limits, says):
    with Stack(tmp_path, limits=limits) as stack:
        with pytest.raises(InputError, match=says):
            stack.client().run(study, ROWS)
        assert not stack.client().team().datasets


def test_the_quota_on_open_studies_gives_a_retry_hint(tmp_path, database_url, tiny_model, study):
    with Stack(tmp_path, database_url=database_url, auth=True, models={tiny_model: {}}) as stack:
        # With its services gone, the server keeps every study open.
        stack.services.stop(0)
        client = stack.client(stack.token("a", max_open_studies=2))
        first, _ = client.submit(study, ROWS, request_id="x"), client.submit(study, ROWS)
        with pytest.raises(LimitError, match="quota") as refusal:
            client.submit(study, ROWS)
        assert refusal.value.retry_after > 0
        assert client.submit(study, ROWS, request_id="x").id == first.id
        stack.client(stack.token("b", max_open_studies=2)).submit(study, ROWS)
        client.cancel(first.id)
        client.submit(study, ROWS)


def test_the_quota_on_storage(tmp_path, database_url):
    with Stack(tmp_path, database_url=database_url) as stack:
        client = stack.client()
        first = client.upload(ROWS)
        stack.teams.update("local", max_stored_bytes=first.stored_bytes + 100)
        assert client.upload(ROWS) == first
        with pytest.raises(LimitError, match="Delete studies or datasets"):
            client.upload(planted.small_rows(seed=1))
        assert len(list(tmp_path.glob("blobs/datasets/*/*"))) == 1
        client.delete_dataset(first.hash)
        client.upload(planted.small_rows(seed=1))


def test_a_dataset_keeps_its_hash(client):
    rows = [
        {"text": "a é", "label": "x", "start": 0, "end": 1, "features": {"n": 2}},
        {"text": "b", "label": "y", "features": {"n": 0.5}},
    ]
    assert (
        client.upload(rows).hash == "sha256:cb3cd02eb3ca481db661d11bdac4918369da10c0c8326895e5505dba691f5872"
    )


def test_the_rate_limit_has_the_standard_retry_hint(tmp_path):
    with (
        Stack(tmp_path, limits={"calls_per_second": 0.001}) as stack,
        grpc.insecure_channel(stack.address) as channel,
    ):
        ask = OrchestratorServiceStub(channel).GetTeam
        ask(GetTeamRequest())
        with pytest.raises(grpc.RpcError) as refusal:
            ask(GetTeamRequest())
    hint = RetryInfo()
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert any(detail.Unpack(hint) for detail in rpc_status.from_call(refusal.value).details)
    assert 900 < hint.retry_delay.seconds < 1000


def test_open_calls_are_limited_for_each_team():
    limiter = CallLimiter(Limits(streams=1))
    with limiter.call("a"), limiter.call("b"), pytest.raises(LimitError), limiter.call("a"):
        pass
    with limiter.call("a"):
        pass


def test_a_newer_clients_key_is_not_ignored(client, study):
    newer = parse_study(study)
    newer.probe.MergeFromString(b"\xb8\x3e\x01")  # field 999
    with pytest.raises(InputError, match="does not know"):
        client.submit(newer, ROWS)


def test_a_layer_too_large_to_hold_is_refused_before_the_model_runs(tmp_path, study):
    with Stack(tmp_path, limits={"layer_bytes": 39 * 32 * 4}) as stack:
        with pytest.raises(InputError, match="limit is 39 rows"):
            stack.client().run(study, ROWS)
        assert stack.client().team().team.forward_tokens == 0
