"""The `ndfuse` command, as pip installs it."""

import signal
import sys

from ndfuse import _native


def main() -> int:
    # Python handles Ctrl-C only between its own instructions, and the command runs none.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    status: int = _native.command(sys.argv)
    return status
