"""Sets ndfuse up in the new interpreters that `multiprocessing` and pytest-xdist start with `-c`."""

from typing import Any

from .. import _ownership
from .hooks import when_imported


def follow(settings: dict[str, Any]) -> None:
    """Have workers start with these settings of the runner's, which must be literals."""

    def setup() -> str:
        return f"__import__('ndfuse._runner')._runner.set_up({settings!a}, {_ownership.claimed!a}); "

    def in_multiprocessing(util: Any) -> None:
        start = util.spawnv_passfds

        def start_with_ndfuse(path: Any, arguments: list[Any], descriptors: Any) -> Any:
            return start(path, [setup() + one if _starts_worker(one) else one for one in arguments], descriptors)

        util.spawnv_passfds = start_with_ndfuse

    def in_execnet(gateways: Any) -> None:
        command = gateways.popen_args

        def command_with_ndfuse(specification: Any) -> Any:
            *rest, source = command(specification)
            # Another interpreter may not have ndfuse.
            return [*rest, source if specification.python else setup() + source]

        gateways.popen_args = command_with_ndfuse

    when_imported("multiprocessing.util", in_multiprocessing)
    when_imported("execnet.gateway_io", in_execnet)


def _starts_worker(argument: object) -> bool:
    imports = ("from multiprocessing.spawn import", "from multiprocessing.forkserver import")
    return isinstance(argument, str) and any(statement in argument for statement in imports)
