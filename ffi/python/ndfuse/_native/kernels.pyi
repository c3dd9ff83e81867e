from collections.abc import Sequence
from typing import Any, final

@final
class ElementwiseKernel:
    def __new__(
        cls, name: str, inputs: str, outputs: str | None, expression: str, preamble: str
    ) -> ElementwiseKernel: ...
    def call(self, arguments: Sequence[Any], size: int | None) -> list[Any]: ...

@final
class ReductionKernel:
    def __new__(cls, texts: Sequence[str]) -> ReductionKernel: ...
    def call(self, arguments: Sequence[Any], axes: Sequence[int] | None, keeps_axes: bool) -> list[Any]: ...

@final
class RawKernel:
    def __new__(cls, source: str, name: str) -> RawKernel: ...
    def launch(
        self, grid: Sequence[int], block: Sequence[int], arguments: Sequence[Any], shared_bytes: int
    ) -> None: ...
