"""A study is registered only if it was in the ledger before the team's first run on any of its rows."""

import pytest

from probeaudit.errors import InputError
from probeaudit.v1.claim_pb2 import REGISTRATION_EXPLORATORY, REGISTRATION_REGISTERED
from tests import planted
from tests.stack import Stack
from tests.tiny_models import save_tiny_model


def standing(client, study, rows):
    first, *others = (claim.standing for claim in client.run(study, rows).claims)
    assert all(other == first for other in others)
    return first


def test_what_counts_as_registered(tmp_path, database_url, study):
    with Stack(
        tmp_path, database_url=database_url, auth=True, models={"m": {"source": study["model"]}}
    ) as stack:
        ours, theirs = (stack.client(stack.token(team)) for team in ("ours", "theirs"))
        study, rows = study | {"model": "m"}, planted.small_rows(count=24)

        # Neither another team's run nor a failed study of our own is a first look.
        assert standing(theirs, study, rows).reason.startswith("No study was registered")
        with pytest.raises(InputError, match="no layer"):
            ours.run(study | {"probe": {"layer": 99}}, rows)
        answer = ours.register(study, rows)
        assert answer.standing.status == REGISTRATION_REGISTERED
        assert ours.register(study | {"title": "again"}, rows).create_time == answer.create_time

        other = standing(ours, study | {"margin": 0.05, "probe": study["probe"] | {"c": 2}}, rows)
        assert other.status == REGISTRATION_EXPLORATORY
        assert "in `margin` and `probe.c`. No other study" in other.reason
        own = standing(ours, study, rows)
        assert own.status == REGISTRATION_REGISTERED
        assert "1 other study has run" in own.reason

        # Deleting the first look, and keeping a text under another label and spacing, hides nothing.
        for operation in list(ours.operations()):
            ours.delete(operation.id)
        ours.delete_dataset(ours.team().datasets[0].hash)
        fresh = planted.small_rows(seed=1, count=24)
        overlapping = [*fresh[1:], {"text": rows[0]["text"].replace(" ", "\r\n"), "label": fresh[0]["label"]}]
        late = ours.register(study, overlapping).standing
        assert late.status == REGISTRATION_EXPLORATORY
        assert "but the team first ran" in late.reason
        assert "2 other studies have run" in late.reason

        assert ours.register(study, fresh).standing.status == REGISTRATION_REGISTERED
        assert "one of 2 studies registered" in ours.register(study, fresh).standing.reason


def test_a_local_ledger_says_that_it_proves_nothing(client, study):
    answer = client.register(study, planted.small_rows(seed=77))
    assert answer.standing.ledger == "local"
    assert "proves nothing to others" in answer.standing.reason


def test_other_weights_under_the_same_name_are_not_registered(client, study, tmp_path):
    study, rows = study | {"model": str(tmp_path)}, planted.small_rows(seed=78, count=24)
    save_tiny_model("qwen2", tmp_path, num_hidden_layers=1)
    assert client.register(study, rows).standing.status == REGISTRATION_REGISTERED
    save_tiny_model("qwen2", tmp_path, num_hidden_layers=2)
    after = standing(client, study, rows)
    assert after.status == REGISTRATION_EXPLORATORY
    assert "in the weights that" in after.reason
