"""A small matrix product that stays in the CPU's registers. LLVM finds no such code by itself."""

from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# A tile's sums take half of the vector registers.
ROWS, COLUMNS = (8, 32) if torch.cpu.get_capabilities().get("avx512_f") else (4, 16)

_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)
_FIRST_LANE = ir.Constant(ir.VectorType(ir.IntType(32), COLUMNS), None)


@intrinsic
def add_tile(_: Any, out: Any, left: Any, right: Any, row: Any, column: Any, depth: Any) -> Any:
    """Adds `left[:, :depth] @ right[:depth]` to the tile of `out` that begins at (row, column).

    All are float32 matrices. `left` may have any strides; the others' rows must be contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, (row, column, depth) = signature.args[:3], arguments[3:]
        arrays = [
            context.make_array(k)(context, builder, a)
            for k, a in zip(kinds, arguments, strict=False)
        ]

        def at(which: int, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[which], arrays[which], indices)

        def vector_at(which: int, own_row: Any) -> Any:
            return builder.bitcast(at(which, own_row, column), _VECTOR.as_pointer())

        rows = [builder.add(row, row.type(offset)) for offset in range(ROWS)]
        sums = [
            cgutils.alloca_once_value(builder, builder.load(vector_at(0, r), align=4)) for r in rows
        ]
        with cgutils.for_range(builder, depth) as loop:
            vector = builder.load(vector_at(2, loop.index), align=4)
            for own_row, total in zip(rows, sums, strict=True):
                factor = builder.load(at(1, own_row, loop.index))
                factors = builder.insert_element(_VECTOR(ir.Undefined), factor, ir.IntType(32)(0))
                factors = builder.shuffle_vector(factors, factors, _FIRST_LANE)
                product = builder.fmul(factors, vector, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for own_row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), vector_at(0, own_row), align=4)

    return types.void(out, left, right, types.intp, types.intp, types.intp), generate
