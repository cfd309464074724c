"""A numba type that holds one quantity for eight elements at once.

Kernels written with it read like scalar code and compile to the processor's vector instructions.
A `Lanes` value has one component, three (a vector) or six (a symmetric tensor), each of eight
float32 lanes. Arithmetic acts on every lane, and spreads numbers and single components.

Arrays are addressed by counting whole values from their start, whatever their shape. They must be
C-contiguous float32, and nothing checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Lanes = Any  # what annotations call a LanesType value, which exists only in compiled code

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_ROW, _NODE = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_FLOAT, 4)
_FUSE = ("contract",)  # allows fused multiply-add, and no other liberty


class LanesType(types.Type):
    def __init__(self, components: int) -> None:
        self.components = components
        super().__init__(f"Lanes{components}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_ROW, kind.components))


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no row of lanes straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size].reshape(shape)


def _shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(picks)), picks))


def _rows(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """The components of a Lanes value, or a number spread over one."""
    if isinstance(kind, LanesType):
        return cgutils.unpack_tuple(builder, value)
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_ROW(None), number, _INDEX(0))
    return [_shuffle(builder, first, first, [0] * WIDTH)]


def _address(context: Any, builder: Any, kind: Any, array: Any, unit: Any, index: Any) -> Any:
    start = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(start, unit.as_pointer()), [index])


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _lanewise(function: Any, arity: int, emit: Callable[..., Any]) -> None:
    """Teach numba `function` for Lanes, given how to emit it for one component."""

    def widest(*kinds: Any) -> LanesType | None:
        lanes = [kind for kind in kinds if isinstance(kind, LanesType)]
        return max(lanes, key=lambda kind: kind.components, default=None)

    typers = [lambda a: widest(a), lambda a, b: widest(a, b), lambda a, b, c: widest(a, b, c)]
    type_callable(function)(lambda context: typers[arity - 1])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = [_rows(context, builder, *pair) for pair in zip(signature.args, values, strict=True)]
        components = range(signature.return_type.components)
        results = [emit(builder, *(row[k % len(row)] for row in rows)) for k in components]
        return cgutils.pack_array(builder, results)

    lower_builtin(function, LanesType, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, LanesType)(lower)


def sqrt(value: Lanes) -> Lanes:
    """The square root of each lane."""


def larger(a: Lanes, b: Lanes) -> Lanes:
    """The larger of two values in each lane."""


def if_positive(test: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """`then` in the lanes where `test` is above zero, and `otherwise` in the rest."""


def _above(builder: Any, a: Any, b: Any = None) -> Any:
    return builder.fcmp_ordered(">", a, _ROW(None) if b is None else b)


for _operators, _name in [
    ((operator.add, operator.iadd), "fadd"),
    ((operator.sub, operator.isub), "fsub"),
    ((operator.mul, operator.imul), "fmul"),
    ((operator.truediv,), "fdiv"),
]:
    for _operator in _operators:
        _lanewise(_operator, 2, lambda b, x, y, name=_name: getattr(b, name)(x, y, flags=_FUSE))
_lanewise(operator.neg, 1, lambda b, x: b.fneg(x, flags=_FUSE))
_lanewise(abs, 1, lambda b, x: _call(b, f"llvm.fabs.v{WIDTH}f32", _ROW, x))
_lanewise(sqrt, 1, lambda b, x: _call(b, f"llvm.sqrt.v{WIDTH}f32", _ROW, x))
_lanewise(larger, 2, lambda b, x, y: b.select(_above(b, x, y), x, y))
_lanewise(if_positive, 3, lambda b, test, x, y: b.select(_above(b, test), x, y))


@intrinsic
def pack(typing: Any, parts: Any) -> Any:
    """Join a tuple of single components, or numbers, into one value."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(parts, cgutils.unpack_tuple(builder, values[0]), strict=True)
        return cgutils.pack_array(builder, [_rows(context, builder, *pair)[0] for pair in pairs])

    return LanesType(len(parts))(parts), lower


@intrinsic
def unpack(typing: Any, value: Any) -> Any:
    """Split a value into a tuple of its components."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        return cgutils.pack_array(builder, [cgutils.pack_array(builder, [row]) for row in rows])

    return types.UniTuple(LanesType(1), value.components)(value), lower


@intrinsic
def any_positive(typing: Any, value: Any) -> Any:
    """Whether any lane of a single component is above zero."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = _above(builder, builder.extract_value(values[0], 0))
        return cgutils.is_true(builder, builder.bitcast(above, ir.IntType(WIDTH)))

    return types.boolean(value), lower


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of a single component's lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = builder.extract_value(values[0], 0)
        return _call(builder, f"llvm.vector.reduce.fadd.v{WIDTH}f32", _FLOAT, _FLOAT(0), row)

    return types.float32(value), lower


def _loader(components: int) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, index: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unit = ir.ArrayType(_ROW, components)
            at = _address(context, builder, array, values[0], unit, values[1])
            rows = [cgutils.gep_inbounds(builder, at, 0, k) for k in range(components)]
            return cgutils.pack_array(builder, [builder.load(row, align=4) for row in rows])

        return LanesType(components)(array, types.intp), lower

    return load


scalar_at, vector_at, tensor_at = _loader(1), _loader(3), _loader(6)


@intrinsic
def put(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Store `value` where `scalar_at`, `vector_at` or `tensor_at` would read it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        at = _address(context, builder, array, values[0], values[2].type, values[1])
        for k, row in enumerate(cgutils.unpack_tuple(builder, values[2])):
            builder.store(row, cgutils.gep_inbounds(builder, at, 0, k), align=4)

    return types.none(array, types.intp, value), lower


def _transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose each of the two 4 x 4 matrices that lie side by side in four rows."""
    zips = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]
    halves = [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]
    pairs = [[_shuffle(builder, rows[k], rows[k + 1], picks) for k in (0, 2)] for picks in zips]
    return [_shuffle(builder, a, b, picks) for a, b in pairs for picks in halves]


def _node_addresses(
    context: Any, builder: Any, signature: Any, values: Any, count: int = WIDTH
) -> list[Any]:
    (field_kind, table_kind, *_), (field, table, row, *_) = signature.args, values
    at = _address(context, builder, table_kind, table, ir.ArrayType(_INDEX, count), row)
    nodes = [builder.load(cgutils.gep_inbounds(builder, at, 0, k)) for k in range(count)]
    wide = [builder.zext(node, cgutils.intp_t) for node in nodes]
    return [_address(context, builder, field_kind, field, _NODE, node) for node in wide]


@intrinsic
def gather(typing: Any, field: Any, table: Any, row: Any) -> Any:
    """The vectors that `field` (nodes, 4) holds at the eight nodes in a row of `table` (uint32)."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _node_addresses(context, builder, signature, values)
        nodes = [builder.load(at, align=4) for at in addresses]
        rows = [_shuffle(builder, nodes[k], nodes[k + 4], list(range(WIDTH))) for k in range(4)]
        return cgutils.pack_array(builder, _transpose(builder, rows)[:3])

    return LanesType(3)(field, table, types.intp), lower


@intrinsic
def scatter_add(typing: Any, field: Any, table: Any, row: Any, vector: Any) -> Any:
    """Add `vector` to the nodes that `gather` would read. A node may come up more than once."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows = _transpose(builder, [*cgutils.unpack_tuple(builder, values[3]), _ROW(None)])
        for k, at in enumerate(_node_addresses(context, builder, signature, values)):
            half = [k // 4 * 4 + component for component in range(4)]
            node = _shuffle(builder, rows[k % 4], rows[k % 4], half)
            builder.store(builder.fadd(builder.load(at, align=4), node), at, align=4)

    return types.none(field, table, types.intp, vector), lower


@intrinsic
def pair_at(typing: Any, field: Any, table: Any, pair: Any) -> Any:
    """Two rows of `field` (nodes, 4) side by side: those that a pair in `table` (uint32) names."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (
            builder.load(at, align=4)
            for at in _node_addresses(context, builder, signature, values, 2)
        )
        return cgutils.pack_array(builder, [_shuffle(builder, a, b, list(range(WIDTH)))])

    return LanesType(1)(field, table, types.intp), lower


@intrinsic
def put_pair(typing: Any, field: Any, table: Any, pair: Any, value: Any) -> Any:
    """Store `value` where `pair_at` would read it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        row = builder.extract_value(values[3], 0)
        for k, at in enumerate(_node_addresses(context, builder, signature, values, 2)):
            builder.store(_shuffle(builder, row, row, list(range(4 * k, 4 * k + 4))), at, align=4)

    return types.none(field, table, types.intp, value), lower
