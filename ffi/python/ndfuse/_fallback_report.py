"""What `NDFUSE_FALLBACK` says of a call that is not native."""

import warnings
from typing import Any

import numpy

from ._ownership import Owner, caller, owner_of


def name_of(target: Any) -> str:
    name = getattr(target, "__name__", None) or repr(target)
    bound_to = getattr(target, "__self__", None)
    module = getattr(target, "__module__", None) or ""
    if isinstance(bound_to, numpy.ufunc):
        return f"numpy.{bound_to.__name__}.{name}"
    if isinstance(target, numpy.ufunc):
        return f"numpy.{name}" if getattr(numpy, name, None) is target else f"the ufunc {name}"
    if module in ("_operator", "builtins"):
        return f"the operator {name.rstrip('_')}"
    if hasattr(target, "__objclass__"):
        return f"numpy.{target.__qualname__}"
    public = module.partition("._")[0].removesuffix(".mtrand")
    return f"{public}.{name if bound_to is None else getattr(target, '__qualname__', name)}".lstrip(".")


def report(target: Any, is_error: bool) -> None:
    """`target` is NumPy's function, or the string of a device that left an operation to the host."""
    frame = caller()
    # What an installed library does with an array is its own affair, as it is after `numpy.asarray`.
    if frame is None or owner_of(frame) is Owner.LIBRARY:
        return
    file, line = frame.f_code.co_filename, frame.f_lineno
    if isinstance(target, str):
        message = f"ndfuse: an operation on {target} falls back to the host at {file}:{line}"
    else:
        message = f"ndfuse: {name_of(target)} falls back to NumPy at {file}:{line}"
    if is_error:
        raise RuntimeError(f"{message}, and the fallback setting is error")
    registry = frame.f_globals.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, RuntimeWarning, file, line, frame.f_globals.get("__name__", "<string>"), registry)
