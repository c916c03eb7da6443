"""Logs: one JSON object a line on stderr, from fairdraw and its libraries alike."""

import logging
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict, WrappedLogger


def get_logger(name: str) -> structlog.stdlib.BoundLogger:
    """A logger on the standard `logging` tree, so that a host program decides where lines go."""
    logger: structlog.stdlib.BoundLogger = structlog.wrap_logger(
        logging.getLogger(name),
        processors=[structlog.stdlib.render_to_log_kwargs],
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    return logger


def _frames_only(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """An exception's message can quote a key or a code, so log its type and its frames alone."""
    kind, _, trace = event.pop("exc_info", None) or (None, None, None)
    if kind is not None:
        event["exception"] = kind.__name__
        event["frames"] = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(trace)]
    return event


def server_config(level: str) -> dict[str, Any]:
    """The `logging.config.dictConfig` of a server process."""
    formatter = {
        "()": structlog.stdlib.ProcessorFormatter,
        "processors": [
            structlog.stdlib.ExtraAdder(),
            structlog.stdlib.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            _frames_only,
            structlog.stdlib.ProcessorFormatter.remove_processors_meta,
            structlog.processors.JSONRenderer(),
        ],
    }
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": formatter},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"fairdraw": {"level": level.upper()}},
    }
