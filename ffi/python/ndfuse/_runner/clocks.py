"""Finishing pending work when the program reads a clock, so that its timers measure what they enclose."""

import datetime
import os
import sys
import threading
import time
from typing import Any

from .._hooks import intercepted, replace_member
from .._native import flush, take_recorded_mark
from .._ownership import Owner, owner_of

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time", "clock_gettime")


def flush_before_reading() -> None:
    for name in (clock + unit for clock in _CLOCKS for unit in ("", "_ns")):
        if hasattr(time, name):
            setattr(time, name, intercepted(getattr(time, name), _finish))
    os.times = intercepted(os.times, _finish)
    for name in ("now", "utcnow"):
        replace_member(datetime.datetime, name, classmethod(intercepted(vars(datetime.datetime)[name], _finish)))


def _finish(*_arguments: Any, **_keywords: Any) -> Any:
    # The main thread may be timing its workers. Another that has queued nothing is only watching.
    if owner_of(sys._getframe().f_back) is Owner.PROGRAM and (
        take_recorded_mark() or threading.get_ident() == threading.main_thread().ident
    ):
        flush()
    return NotImplemented
