"""Distances between descriptors. Two steps that Numba cannot express are written in portable LLVM."""

from __future__ import annotations

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from objrec_ros.arrays import Array
from objrec_ros.features.descriptors import LENGTH
from objrec_ros.kernel import kernel

FAR = 2**31 - 1
_LANES = 16  # bytes taken at a time; LENGTH is a multiple
_INT = ir.IntType(32)


def _row_address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(data, [builder.mul(row, row.type(LENGTH))])


@intrinsic
def _squared_distance(_: Any, query: Any, rows: Any, row: Any) -> Any:
    """Between `query` and `rows[row]`, both contiguous, as whole-vector arithmetic.

    Numba unrolls a loop of fixed length and then leaves it scalar, which is eight times slower.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lanes(bits: int, count: int = _LANES) -> Any:
            return ir.VectorType(ir.IntType(bits), count)

        def load(argument: int, row: Any, first: int) -> Any:
            start = _row_address(context, builder, signature.args[argument], arguments[argument], row)
            address = builder.bitcast(builder.gep(start, [_INT(first)]), lanes(8).as_pointer())
            return builder.sext(builder.load(address, align=1), lanes(16))

        def fold(vector: Any, *halves: range) -> Any:
            masks = (ir.Constant(lanes(32, len(half)), list(half)) for half in halves)
            return builder.add(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))

        def squares(first: int) -> Any:
            gap = builder.sext(builder.sub(load(0, _INT(0), first), load(1, arguments[2], first)), lanes(32))
            return fold(builder.mul(gap, gap), range(0, _LANES, 2), range(1, _LANES, 2))

        sums, count = reduce(builder.add, map(squares, range(0, LENGTH, _LANES))), _LANES // 2
        while count := count // 2:
            sums = fold(sums, range(count), range(count, 2 * count))
        return builder.extract_element(sums, _INT(0))

    return types.int32(query, rows, types.int64), emit


@intrinsic
def _prefetch(_: Any, rows: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _row_address(context, builder, signature.args[0], *arguments)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, into every cache, as data

    return types.void(rows, types.int64), emit


@kernel
def squared_distance(query: Array, rows: Array, row: int) -> int:
    return _squared_distance(query, rows, row)  # type: ignore[call-arg, no-any-return]


@kernel
def squared_distances(query: Array, rows: Array, out: Array) -> None:
    for n in range(len(rows)):
        out[n] = squared_distance(query, rows, n)


@kernel
def prefetch(rows: Array, row: int) -> None:
    """Have the processor start to load a descriptor, without waiting for it."""
    _prefetch(rows, row)  # type: ignore[call-arg]
