"""Passing the runtime's logs to `logging`. Until the program has imported that, they go to standard error."""

import atexit
import contextlib
import sys
from typing import Any

from .._native import send_logs_to, setting
from .hooks import when_imported

# At the default, the logger follows its parent.
_LEVELS = {"off": 100, "error": 40, "warn": 0, "info": 20, "debug": 10}


def install() -> None:
    when_imported("logging", _start)


def follow_setting() -> None:
    if logging := sys.modules.get("logging"):
        logging.getLogger("ndfuse").setLevel(_LEVELS[setting("log")])


def _start(logging: Any) -> None:
    logger = logging.getLogger("ndfuse")

    def receive(level: int, message: str) -> None:
        if not logger.isEnabledFor(level):
            return
        if logger.hasHandlers():
            logger.log(level, message)
        elif sys.stderr is not None:
            with contextlib.suppress(OSError, ValueError):
                sys.stderr.write(f"ndfuse: {message}\n")

    # A bad value is refused when a device opens.
    with contextlib.suppress(ValueError):
        if logger.level == logging.NOTSET:
            follow_setting()
    send_logs_to(receive)
    atexit.register(send_logs_to, None)
