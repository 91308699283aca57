"""A server process's logs."""

import logging
import sys

import structlog


def log_as_json(level: int = logging.INFO) -> None:
    _log_through(
        level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    )


def log_for_people(level: int) -> None:
    _log_through(
        level, structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    )


def _log_through(level: int, *processors: structlog.typing.Processor) -> None:
    structlog.configure(
        processors=[structlog.processors.add_log_level, *processors],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
