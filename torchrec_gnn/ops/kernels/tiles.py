"""A small matrix product that stays in the CPU's registers. LLVM finds no such code by itself."""

from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from torchrec_gnn.ops.kernels.lanes import first_lanes, repeated, store_where

# A tile's sums take half of the vector registers.
ROWS, COLUMNS = (8, 32) if torch.cpu.get_capabilities().get("avx512_f") else (4, 16)

OUT, ADDED, LEFT, RIGHT = range(4)
_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)


@intrinsic
def multiply_tile(
    _: Any, out: Any, added: Any, left: Any, right: Any, row: Any, column: Any, slope: Any
) -> Any:
    """The tile of `out = leaky_relu(added + left @ right)` at (row, column), on float32 matrices.

    `added` and `right` must be padded to whole tiles of columns. Any matrix repeats its last row if
    it is too short. Only `left` may have gaps within a row.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, (row, column, slope) = signature.args[:4], arguments[4:]
        arrays = [
            context.make_array(k)(context, builder, a)
            for k, a in zip(kinds, arguments, strict=False)
        ]
        shapes = [cgutils.unpack_tuple(builder, array.shape) for array in arrays]

        def at(which: int, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[which], arrays[which], indices)

        def vector_at(which: int, own_row: Any) -> Any:
            return builder.bitcast(at(which, own_row, column), _VECTOR.as_pointer())

        def rows_of(which: int) -> list[Any]:
            last = builder.sub(shapes[which][0], row.type(1))
            rows = (builder.add(row, row.type(offset)) for offset in range(ROWS))
            return [builder.select(builder.icmp_signed("<", r, last), r, last) for r in rows]

        starts = (builder.load(vector_at(ADDED, r), align=4) for r in rows_of(ADDED))
        sums, rows = [cgutils.alloca_once_value(builder, start) for start in starts], rows_of(LEFT)
        with cgutils.for_range(builder, shapes[LEFT][1]) as loop:
            vector = builder.load(vector_at(RIGHT, loop.index), align=4)
            for own_row, total in zip(rows, sums, strict=True):
                factors = repeated(builder, builder.load(at(LEFT, own_row, loop.index)), COLUMNS)
                product = builder.fmul(factors, vector, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        fits = first_lanes(builder, builder.sub(shapes[OUT][1], column), COLUMNS)
        for own_row, total in zip(rows_of(OUT), sums, strict=True):
            value = builder.load(total)
            lowered = builder.fmul(value, repeated(builder, slope, COLUMNS))
            value = builder.select(builder.fcmp_ordered("<", value, _VECTOR(None)), lowered, value)
            store_where(builder, value, vector_at(OUT, own_row), fits)

    return types.void(out, added, left, right, types.intp, types.intp, types.float32), generate
