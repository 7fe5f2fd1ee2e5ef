"""A fixed two-level vocabulary that cuts descriptor space into cells, so that the index is never trained."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from objrec_ros import fitted
from objrec_ros.arrays import Array, i4, i8
from objrec_ros.features.descriptors import LENGTH
from objrec_ros.kernel import kernel

BLOCK = 512  # distances held at a time
FAR = 2**31 - 1
_BRANCHES_OPENED = 4


class Vocabulary(NamedTuple):
    branches: Array  # (B, LENGTH) int8
    leaves: Array  # (B, L, LENGTH) int8; leaf l of branch b is cell b * L + l

    def cells_of(self, descriptors: Array) -> Array:
        """The (N,) uint16 cell of each descriptor."""
        cells = np.empty(len(descriptors), np.uint16)
        _assign(self, descriptors, np.empty((2, BLOCK), np.int32), cells)
        return cells


def vocabulary(kind: str) -> Vocabulary:
    """The vocabulary of "keypoints" or of "groupings"."""
    return Vocabulary(fitted.tables(kind)["branches"], fitted.tables(kind)["leaves"])


@intrinsic
def _squared_distance(_: Any, query: Any, rows: Any, row: Any) -> Any:
    """Between `query` and `rows[row]`, both contiguous, as whole-vector arithmetic for any processor.

    Numba unrolls a loop of fixed length and then leaves it scalar, which is eight times slower.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lanes(bits: int, count: int = LENGTH) -> Any:
            return ir.VectorType(ir.IntType(bits), count)

        def load(argument: int, *offset: Any) -> Any:
            data = context.make_array(signature.args[argument])(context, builder, arguments[argument]).data
            address = builder.gep(builder.bitcast(data, lanes(8).as_pointer()), offset)
            return builder.sext(builder.load(address, align=1), lanes(16))

        def pick(vector: Any, which: range) -> Any:
            return builder.shuffle_vector(vector, vector, ir.Constant(lanes(32, len(which)), list(which)))

        difference = builder.sext(builder.sub(load(0, ir.IntType(64)(0)), load(1, arguments[2])), lanes(32))
        squares, count = builder.mul(difference, difference), LENGTH // 2
        sums = builder.add(pick(squares, range(0, LENGTH, 2)), pick(squares, range(1, LENGTH, 2)))
        while count := count // 2:
            sums = builder.add(pick(sums, range(count)), pick(sums, range(count, 2 * count)))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.int32(query, rows, types.int64), emit


@kernel
def squared_distances(query: Array, rows: Array, out: Array) -> None:
    for n in range(len(rows)):
        out[n] = _squared_distance(query, rows, n)  # type: ignore[call-arg]


@kernel
def _number(distances: Array) -> None:
    """Put each one's place in its low bits, so that a plain minimum finds it."""
    for i in range(len(distances)):
        distances[i] = distances[i] * BLOCK + i


@kernel
def _pop_nearest(numbered: Array) -> int:
    least = i4(FAR)
    for i in range(len(numbered)):
        least = i4(min(least, numbered[i]))
    numbered[least % BLOCK] = FAR
    return i8(least % BLOCK)


@kernel
def open_branches(vocabulary: Vocabulary, query: Array, work: Array) -> None:
    """Put the nearest branches in work[0], and the numbered distances to their leaves in work[1]."""
    branches, leaves = vocabulary.leaves.shape[:2]
    to_branches = work[0, _BRANCHES_OPENED : _BRANCHES_OPENED + branches]
    squared_distances(query, vocabulary.branches, to_branches)
    _number(to_branches)
    for i in range(_BRANCHES_OPENED):
        work[0, i] = _pop_nearest(to_branches)
        squared_distances(query, vocabulary.leaves[work[0, i]], work[1, i * leaves :])
    _number(work[1, : _BRANCHES_OPENED * leaves])


@kernel
def next_cell(vocabulary: Vocabulary, work: Array) -> int:
    """After `open_branches`, each call gives the next nearest cell."""
    leaves = vocabulary.leaves.shape[1]
    leaf = _pop_nearest(work[1, : _BRANCHES_OPENED * leaves])
    return work[0, leaf // leaves] * leaves + leaf % leaves


@kernel
def _assign(vocabulary: Vocabulary, descriptors: Array, work: Array, cells: Array) -> None:
    for n in range(len(descriptors)):
        open_branches(vocabulary, descriptors[n], work)
        cells[n] = next_cell(vocabulary, work)
