"""Asking for memory before it is needed.

A request reads a few thousand scattered rows, and waits for each in turn. Asked for in a loop of their own, they
arrive side by side.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _prefetch(typing: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        held = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(
            context.cast(builder, arguments[1], row, types.intp), builder.extract_value(held.strides, 0)
        )
        address = cgutils.pointer_add(builder, held.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To be read, kept in every cache, and data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, row), generate


# For kernels: `prefetch(array, row)`. It reads nothing, so a row that does not exist does no harm.
prefetch = cast(Callable[[Any, Any], None], intrinsic(_prefetch))
