"""A small matrix product that stays in the CPU's registers. LLVM finds no such code by itself."""

from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# A tile's sums take half of the vector registers.
ROWS, COLUMNS = (8, 32) if torch.cpu.get_capabilities().get("avx512_f") else (4, 16)

OUT, ADDED, LEFT, RIGHT = range(4)
_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)
_LANES = ir.VectorType(ir.IntType(32), COLUMNS)(list(range(COLUMNS)))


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
                factors = _repeated(builder, builder.load(at(LEFT, own_row, loop.index)))
                product = builder.fmul(factors, vector, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        room = builder.trunc(builder.sub(shapes[OUT][1], column), _LANES.type.element)
        fits = builder.icmp_signed("<", _LANES, _repeated(builder, room))
        for own_row, total in zip(rows_of(OUT), sums, strict=True):
            value = builder.load(total)
            lowered = builder.fmul(value, _repeated(builder, slope))
            value = builder.select(builder.fcmp_ordered("<", value, _VECTOR(None)), lowered, value)
            _store_where(builder, value, vector_at(OUT, own_row), fits)

    return types.void(out, added, left, right, types.intp, types.intp, types.float32), generate


def _repeated(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, COLUMNS)(ir.Undefined)
    vector = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, _LANES.type(None))


def _store_where(builder: Any, value: Any, pointer: Any, mask: Any) -> None:
    operands = value, pointer, ir.IntType(32)(4), mask
    kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
    name = f"llvm.masked.store.v{COLUMNS}f32.p0"
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)
