"""The larger and the smaller of two floats, for kernels whose loops must be vectorised.

Numba turns `max` into a comparison and a choice, and a running maximum made so is found one value
at a time, over ten times slower. Given a NaN, these return either argument.
"""

from typing import Any

from numba.extending import intrinsic


def _instruction(name: str) -> Any:
    def typed(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            from llvmlite.ir import FunctionType

            kind = arguments[0].type
            binary = FunctionType(kind, [kind, kind])
            function = builder.module.declare_intrinsic(name, [kind], binary)
            return builder.call(function, arguments, fastmath=("nnan", "nsz"))

        return first(first, first), emit

    return intrinsic(typed)


larger = _instruction("llvm.maxnum")
smaller = _instruction("llvm.minnum")
