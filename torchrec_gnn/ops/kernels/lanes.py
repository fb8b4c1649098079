"""Operations on one row of a float32 matrix, in vector instructions.

Rows are short and scattered, so the checks and ramps of a compiled loop would cost most of it.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16  # one cache line
VECTOR, INT = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
FAST = ["contract", "reassoc"]


@intrinsic
def dot(_: Any, left: Any, left_row: Any, right: Any, right_row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, width = _rows(context, builder, signature, arguments, 2)
        total = cgutils.alloca_once_value(builder, VECTOR(None))

        def add(load: Callable, _store: Callable) -> None:
            product = builder.fmul(load(rows[0]), load(rows[1]), flags=FAST)
            builder.store(builder.fadd(builder.load(total), product, flags=FAST), total)

        _along(builder, width, add)
        operands = ir.FloatType()(0), builder.load(total)
        return call(builder, f"vector.reduce.fadd.v{LANES}f32", ir.FloatType(), *operands)

    return types.float32(left, types.intp, right, types.intp), generate


@intrinsic
def add_scaled(
    _: Any, target: Any, target_row: Any, source: Any, source_row: Any, factor: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, width = _rows(context, builder, signature, arguments, 2)
        factors = repeated(builder, arguments[-1], LANES)

        def add(load: Callable, store: Callable) -> None:
            product = builder.fmul(factors, load(rows[1]), flags=FAST)
            store(builder.fadd(load(rows[0]), product, flags=FAST), rows[0])

        _along(builder, width, add)

    return types.void(target, types.intp, source, types.intp, types.float32), generate


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        (start,), _width = _rows(context, builder, signature, arguments, 1)
        for line in range(4):  # the CPU follows a longer row by itself
            address = builder.bitcast(builder.gep(start, [INT(line * LANES)]), cgutils.voidptr_t)
            call(builder, "prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    return types.void(matrix, types.intp), generate


def repeated(builder: Any, value: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, INT(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT, lanes)(None))


def first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    """A mask."""
    numbers = ir.VectorType(INT, lanes)(list(range(lanes)))
    return builder.icmp_signed("<", numbers, repeated(builder, builder.trunc(count, INT), lanes))


def store_where(builder: Any, value: Any, pointer: Any, mask: Any) -> None:
    call(
        builder,
        f"masked.store.v{value.type.count}f32.p0",
        ir.VoidType(),
        value,
        pointer,
        INT(4),
        mask,
    )


def call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, operands, fastmath=FAST if result == ir.FloatType() else ())


def _rows(
    context: Any, builder: Any, signature: Any, arguments: Any, count: int
) -> tuple[list, Any]:
    """Where the rows begin that the first arguments name, as (matrix, row), and their width."""
    starts = []
    for kind, matrix, row in zip(
        signature.args[: 2 * count : 2], arguments[::2], arguments[1::2], strict=False
    ):
        array = context.make_array(kind)(context, builder, matrix)
        starts.append(cgutils.get_item_pointer(context, builder, kind, array, [row, row.type(0)]))
    return starts, builder.extract_value(array.shape, 1)


def _along(builder: Any, width: Any, body: Callable[[Callable, Callable], None]) -> None:
    """Calls `body(load, store)` for each whole vector of a row, and masked for what is left."""
    whole = builder.and_(width, width.type(-LANES))

    def at(start: Any, column: Any) -> Any:
        return builder.bitcast(builder.gep(start, [column]), VECTOR.as_pointer())

    def on(column: Any) -> None:
        body(
            lambda start: builder.load(at(start, column), align=4),
            lambda value, start: builder.store(value, at(start, column), align=4),
        )

    # A loop of a few turns costs as much as its work, so they go four at a time.
    fours = builder.and_(width, width.type(-4 * LANES))
    for first, end, size in (width.type(0), fours, 4), (fours, whole, 1):
        with cgutils.for_range_slice(builder, first, end, width.type(size * LANES)) as (column, _):
            for turn in range(size):
                on(builder.add(column, column.type(turn * LANES)))
    with builder.if_then(builder.icmp_signed("<", whole, width)):
        mask, name = (
            first_lanes(builder, builder.sub(width, whole), LANES),
            f"masked.load.v{LANES}f32.p0",
        )
        body(
            lambda start: call(builder, name, VECTOR, at(start, whole), INT(4), mask, VECTOR(None)),
            lambda value, start: store_where(builder, value, at(start, whole), mask),
        )
