"""Run the small convolutional networks that `benchmarks/fit_networks.py` fits.

Every layer is one operation: each output is a weighted sum of a few runs of the input. That covers
convolutions of any stride or dilation, fully connected layers, and either of them at chosen places only.
Maps are (N, H, W, channels) float32.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from objrec_ros import fitted
from objrec_ros.arrays import Array
from objrec_ros.kernel import kernel

LANES = 16  # output channels that are summed at a time; a layer has a multiple of it
_ROWS = 6  # places that are summed at a time: with LANES, this fills the registers of AVX2 and of NEON


class Layer(NamedTuple):
    weights: Array  # (outputs / LANES, 1 + inputs, LANES) float32; the first row of each block is the bias
    side: int  # of the square of places that it reads
    stride: int
    dilation: int
    padding: int  # the rim of zeros that its input must have
    rectified: bool  # whether negative outputs become zero


class _Plan(NamedTuple):
    """Where a layer reads and writes, as indices into its flattened input and output."""

    reads: Array  # (places,) the first input of each place
    runs: Array  # the offset from there of each run of inputs
    run_length: int
    writes: Array  # (places,)


def make_layer(
    weights: Array, bias: Array, geometry: Sequence[int] = (1, 1, 1, 0), rectified: bool = False
) -> Layer:
    """A layer of (outputs, inputs) `weights`. `geometry` is its side, stride, dilation and padding."""
    rows = np.zeros((-(-len(weights) // LANES) * LANES, 1 + weights.shape[1]), np.float32)
    rows[: len(weights), 0], rows[: len(weights), 1:] = bias, weights
    blocks = np.ascontiguousarray(rows.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1))
    side, stride, dilation, padding = map(int, geometry)
    return Layer(blocks, side, stride, dilation, padding, rectified)


@cache
def layers_of(network: str, part: str) -> tuple[Layer, ...]:
    """The layers of one part of a fitted network, in order."""
    tables = fitted.tables(network)
    return tuple(
        make_layer(tables[f"{part}.{n}.weights"], tables[f"{part}.{n}.bias"], geometry, bool(rectified))
        for n, (*geometry, rectified) in enumerate(tables[f"{part}.geometry"])
    )


def forward(layers: Sequence[Layer], maps: Array, rim: int = 0) -> Array:
    """Apply layers in turn. `maps` has the first one's padding, and the result gets a `rim` of zeros."""
    for layer, padding in zip(layers, [following.padding for following in layers[1:]] + [rim]):
        plan, shape = _convolution(maps.shape, layer[1:4], LANES * len(layer.weights), padding)
        outputs = np.zeros(shape, np.float32) if padding else np.empty(shape, np.float32)
        _apply(layer.weights, layer.rectified, plan, maps.reshape(-1), outputs.reshape(-1))
        maps = outputs
    return maps


def forward_at(layers: Sequence[Layer], features: Array, rows: Array, columns: Array) -> Array:
    """(N, outputs): what `forward` gives for one (H, W, channels) map, at N places of it alone."""
    (_, width, channels), first = features.shape, layers[0]
    outputs = np.empty((len(rows), 1, 1, LANES * len(first.weights)), np.float32)
    runs, run_length = _runs(width, channels, first.side, first.dilation)
    reads, writes = (rows * width + columns) * channels, np.arange(len(rows)) * outputs.shape[3]
    plan = _Plan(reads, runs, run_length, writes)
    _apply(first.weights, first.rectified, plan, features.reshape(-1), outputs.reshape(-1))
    return forward(layers[1:], outputs)[:, 0, 0]


def _runs(width: int, channels: int, side: int, dilation: int) -> tuple[Array, int]:
    steps = np.arange(side) * dilation
    if dilation == 1:  # a whole row of the square is contiguous
        return steps * width * channels, side * channels
    return (steps[:, None] * width + steps).ravel() * channels, channels


@lru_cache(1024)
def _convolution(
    shape: tuple[int, ...], geometry: tuple[int, int, int], outputs: int, rim: int
) -> tuple[_Plan, tuple[int, ...]]:
    """The plan of a convolution over maps of `shape`, and the shape of its result."""
    (count, height, width, channels), (side, stride, dilation) = shape, geometry
    rows, columns = ((size - dilation * (side - 1) - 1) // stride + 1 for size in (height, width))
    n, y, x = np.ogrid[:count, :rows, :columns]
    reads = ((n * height + y * stride) * width + x * stride) * channels
    writes = ((n * (rows + 2 * rim) + y + rim) * (columns + 2 * rim) + x + rim) * outputs
    plan = _Plan(reads.ravel(), *_runs(width, channels, side, dilation), writes.ravel())
    return plan, (count, rows + 2 * rim, columns + 2 * rim, outputs)


@kernel
def _apply(weights: Array, rectified: bool, plan: _Plan, inputs: Array, outputs: Array) -> None:
    floor, last = np.float32(0 if rectified else -np.inf), len(plan.reads) - 1
    for first in range(0, last + 1, _ROWS):
        # Past the end, the last place is computed again.
        a, b, c = first, min(first + 1, last), min(first + 2, last)
        d, e, f = min(first + 3, last), min(first + 4, last), min(first + 5, last)
        reads = plan.reads[a], plan.reads[b], plan.reads[c], plan.reads[d], plan.reads[e], plan.reads[f]
        to = plan.writes[a], plan.writes[b], plan.writes[c], plan.writes[d], plan.writes[e], plan.writes[f]
        for block in range(len(weights)):
            source, target = (inputs, reads, plan.runs, plan.run_length), (outputs[block * LANES :], to)
            _weighted_sums(weights[block], floor, source, target)  # type: ignore[call-arg]


@intrinsic
def _weighted_sums(_: Any, weights: Any, floor: Any, source: Any, target: Any) -> Any:
    """LANES outputs at _ROWS places, kept in vector registers throughout.

    It is written in portable LLVM because Numba leaves so short a loop scalar, which is ten times slower.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, fast = ir.VectorType(ir.FloatType(), LANES), ("contract",)

        def data(kind: Any, array: Any) -> Any:
            return context.make_array(kind)(context, builder, array).data

        def lanes_at(pointer: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer())

        def in_all_lanes(value: Any) -> Any:
            first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        inputs, reads, runs, length = cgutils.unpack_tuple(builder, arguments[2])
        outputs, writes = cgutils.unpack_tuple(builder, arguments[3])
        inputs, outputs = data(source[0], inputs), data(target[0], outputs)
        runs, table = context.make_array(source[2])(context, builder, runs), data(weights, arguments[0])
        bias = builder.load(lanes_at(table, length.type(0)), align=4)
        sums = [cgutils.alloca_once_value(builder, bias) for _ in range(_ROWS)]
        with cgutils.for_range(builder, runs.nitems) as run:
            start = builder.gep(inputs, [builder.load(builder.gep(runs.data, [run.index]))])
            rows = [builder.gep(start, [read]) for read in cgutils.unpack_tuple(builder, reads)]
            first = builder.add(builder.mul(run.index, length), length.type(1))
            with cgutils.for_range(builder, length) as step:
                index = builder.mul(builder.add(first, step.index), length.type(LANES))
                factors = builder.load(lanes_at(table, index), align=4)
                for row, total in zip(rows, sums):
                    value = in_all_lanes(builder.load(builder.gep(row, [step.index])))
                    product = builder.fmul(value, factors, flags=fast)
                    builder.store(builder.fadd(builder.load(total), product, flags=fast), total)
        least = in_all_lanes(arguments[1])
        for write, total in zip(cgutils.unpack_tuple(builder, writes), map(builder.load, sums)):
            kept = builder.select(builder.fcmp_ordered(">", total, least), total, least)
            builder.store(kept, lanes_at(outputs, write), align=4)

    return types.void(weights, floor, source, target), emit
