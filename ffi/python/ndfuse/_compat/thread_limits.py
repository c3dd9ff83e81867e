"""Lists ndfuse's threads with threadpoolctl, through which scikit-learn and others bound every library's."""

from typing import Any

from .._native import limit_threads, threads_in_use
from .hooks import when_imported


def _register(threadpoolctl: Any) -> None:
    class NdfuseController(threadpoolctl.LibController):  # type: ignore[misc]
        # NumPy's threads are its BLAS's, so that is the kind which programs limit.
        user_api = "blas"
        internal_api = "ndfuse"
        filename_prefixes = ("_native.",)
        check_symbols = ("ndfuse_has_threads",)

        def get_num_threads(self) -> int:
            return threads_in_use()

        def set_num_threads(self, num_threads: int) -> None:
            limit_threads(num_threads)

        def get_version(self) -> None:
            return None

    threadpoolctl.register(NdfuseController)


def install() -> None:
    when_imported("threadpoolctl", _register)
