"""Passing the runtime's logs to `logging`."""


def install() -> None: ...
