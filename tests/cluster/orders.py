"""Calls to the trial service."""

import json

from tests.cluster.trial_service import DESCRIPTOR, Request
from tests.waiting import until

ONE, SPREAD, GATHER, BOTH = DESCRIPTOR.methods


def request(*orders, model=""):
    return Request(model={"name": model}, sites=[{"text": order} for order in orders])


def ask(front, order, *, model="", **options):
    return front.call(ONE, request(order, model=model), **options).text


def where(front, model=""):
    return json.loads(ask(front, "where", model=model))


def hold(front, mark, *orders, model=""):
    """Returns the open call once a replica has begun on it."""
    call = front.begin(SPREAD, request(f"touch {mark}", *orders, model=model))
    until(mark.exists, "a replica to take the call")
    return call
