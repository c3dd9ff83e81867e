"""The numbers of Python's operators, and ndfuse's additions to NumPy's names."""

import _ast

# Numbered as in `src/crossing/operators.rs`.
_ARITHMETIC = "Add Sub Mult MatMult Div FloorDiv Mod LShift RShift BitOr BitXor BitAnd Pow".split()  # noqa: SIM905
_OTHERS = "Lt LtE Eq NotEq Gt GtE In NotIn USub UAdd Invert".split()  # noqa: SIM905
IN_PLACE = len(_ARITHMETIC)
OPERATORS = {getattr(_ast, name): at for at, name in enumerate(_ARITHMETIC)}
OPERATORS |= {getattr(_ast, name): 2 * IN_PLACE + at for at, name in enumerate(_OTHERS)}

# What `ndfuse` has and `numpy` lacks. A program that the runner runs may use them under NumPy's name.
ADDITIONS = frozenset(
    """DevicePhilox ElementwiseKernel RawKernel ReductionKernel array_api compile_loops configure devices dist
    elementwise explain flush interop open_shared pool profile stats use""".split()  # noqa: SIM905
)
