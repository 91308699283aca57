"""A server process's monitoring port."""

import threading
from collections.abc import Iterable
from socketserver import ThreadingMixIn
from typing import Protocol
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import make_wsgi_app

from probeaudit.errors import InputError
from probeaudit_services.settings import Settings


class _Monitor(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_: object) -> None:
        """Probes and scrapes would flood the log."""


class Monitored(Protocol):
    serving: bool


def serve_monitor(server: Monitored, settings: Settings) -> None:
    """Serves /metrics, /live and /ready over HTTP, if asked to: Kubernetes' gRPC probe has no TLS."""
    if settings.monitor_listen is None:
        return
    metrics = make_wsgi_app()

    def app(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            return list(metrics(environ, start))
        answers = {"/live": "200 OK", "/ready": "200 OK" if server.serving else "503 Service Unavailable"}
        status = answers.get(environ["PATH_INFO"], "404 Not Found")
        start(status, [("Content-Type", "text/plain")])
        return [status.encode()]

    host, _, port = settings.monitor_listen.rpartition(":")
    try:
        monitor = make_server(host, int(port), app, _Monitor, _Quiet)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot listen on {settings.monitor_listen} for monitoring: {error}") from None
    threading.Thread(target=monitor.serve_forever, name="monitor", daemon=True).start()
