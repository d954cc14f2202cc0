"""Raw memory for kernels: scratch arrays on the stack, and arrays at the addresses that C libraries pass."""

from typing import Any

from numba import types
from numba.extending import intrinsic

_ALIGNMENT = 64  # bytes: a cache line, and more than Embree asks for


@intrinsic(prefer_literal=True)
def stack_memory(context: Any, size: Any) -> Any:
    """The address of a constant number of uninitialised bytes. They last until the calling function returns."""
    if not isinstance(size, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            block = builder.alloca(context.get_value_type(types.uint8), size.literal_value)
        block.align = _ALIGNMENT
        return builder.ptrtoint(block, context.get_value_type(types.intp))

    return types.intp(size), generate


@intrinsic
def array_at(context: Any, address: Any, shape: Any, dtype: Any) -> Any:
    """As `numba.carray`, which is not available without reference counting. `shape` is a number or a tuple."""
    dimensions = len(shape) if isinstance(shape, types.BaseTuple) else 1
    shape = types.UniTuple(types.intp, dimensions) if dimensions > 1 else types.intp
    kind = types.Array(dtype.dtype, dimensions, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sides = (
            [builder.extract_value(arguments[1], axis) for axis in range(dimensions)]
            if dimensions > 1
            else [arguments[1]]
        )
        strides = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
        for side in sides[:0:-1]:
            strides.insert(0, builder.mul(strides[0], side))
        array = context.make_array(kind)(context, builder)
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=sides, strides=strides, itemsize=strides[-1], meminfo=None)
        return array._getvalue()

    return kind(types.intp, shape, dtype), generate
