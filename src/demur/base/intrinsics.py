"""Instructions for kernels, where what LLVM makes of plain Python is many times slower."""

from typing import Any

import numba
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


# A running `max` of floats is not vectorised, and these are. Given a NaN, they return either.
larger = _instruction("llvm.maxnum")
smaller = _instruction("llvm.minnum")


def _either(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_true(numba.types.boolean, if_true, if_true), generate


#: In a kernel, `a if condition else b` with no branch. In a search LLVM would otherwise make one,
#: which is mispredicted half the time.
either = intrinsic(_either)
