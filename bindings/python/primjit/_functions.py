"""Functions that describe, create and run a primitive in one call. Its code comes from the cache.

Tensors may have any strides, and shapes are in logical order: N x C x spatial. See `Options` for the keywords
that they share.
"""

import array
import math
import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex, Unpack

from . import _operations as ops
from ._attributes import BinaryAlgorithm, EltwisePostOp, eltwise_post_op
from ._calls import Call, Options
from ._errors import InvalidArgumentError
from ._native import MemoryDesc
from ._shapes import Shape, broadcast, deconvolved_sizes, each, window_positions
from ._tensors import Tensor, desc_of, memory_of

_FLOATS = {"f64", "f32", "f16", "bf16"}


def _at_least(rank: int, call: Call, *names: str) -> None:
    for name in names:
        if call[name].ndim < rank:
            raise InvalidArgumentError(
                f"{name} has the shape {call[name].shape}, expected {rank} or more dimensions"
            )


def _axis(axis: int, rank: int) -> int:
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"axis is {axis}, but there are {rank} dimensions")
    return axis % rank


def _promoted(*types: str) -> str:
    """The narrowest type that is as wide as each, and a float if one is. As in NumPy, u64 and a signed type
    give f64."""
    floats = _FLOATS & set(types)
    kinds = floats or set(types) - {"bool"} or {"bool"}
    if len(kinds) == 1:
        return kinds.pop()
    if floats:
        return "f64" if "f64" in floats else "f32"
    sign = "s" if any(kind[0] == "s" for kind in kinds) else "u"
    bits = max(8, *(int(kind[1:]) * (1 if kind[0] == sign else 2) for kind in kinds))
    return f"{sign}{bits}" if bits <= 64 else "f64"


def _real_type(src: MemoryDesc) -> str:
    """Of a function whose results are not whole."""
    return src.dtype if src.dtype in _FLOATS else "f32"


def _keeps_integers(f: EltwisePostOp) -> bool:
    is_exact = f.algorithm in ("relu", "abs", "square", "round", "clip", "linear") or (
        f.algorithm == "pow" and f.beta >= 0
    )
    return is_exact and not (f.alpha % 1 > 0 or f.beta % 1 > 0)


def _product_type(call: Call) -> str:
    src, weights = call["src"].dtype, call["weights"].dtype
    if {src, weights} <= {"s8", "u8", "s4", "u4"}:
        return "s32"
    return _promoted(src, weights) if src[0] in "su" or weights == "f64" else src


def matmul(a: Tensor, b: Tensor, bias: Tensor = None, **options: Unpack[Options]) -> Tensor:
    """a @ b + bias, with NumPy's rules for vectors and batches. Two integer tensors give s32."""
    call = Call(options, src=a, weights=b, bias=bias)
    _at_least(1, call, "src", "weights")
    left, right = call["src"].shape, call["weights"].shape
    if len(left) == 1:
        call.reshape("src", (1, *left))
    if len(right) == 1:
        call.reshape("weights", (*right, 1))
    batch = broadcast(left[:-2], right[:-2])
    dropped = [len(batch) + i for i, shape in enumerate((left, right)) if len(shape) == 1]
    call.widen("bias", len(batch) + 2, dropped)
    return call.run(
        lambda dst: ops.Matmul(src=call["src"], weights=call["weights"], bias=call.get("bias"), dst=dst),
        (*batch, call["src"].shape[-2], call["weights"].shape[-1]),
        dtype=_product_type(call),
        dropped=dropped,
    )


def linear(x: Tensor, weights: Tensor, bias: Tensor = None, **options: Unpack[Options]) -> Tensor:
    """x @ weights.T + bias"""
    memory = memory_of(weights, "weights", is_output=False)
    if memory.desc.ndim != 2:
        raise InvalidArgumentError(f"weights has the shape {memory.desc.shape}, expected 2 dimensions")
    return matmul(x, memory.view(memory.desc.permute_axes((1, 0))), bias, **options)


def _window(
    call: Call, strides: int | Sequence[int], dilation: int | Sequence[int], padding: int | Sequence[int]
) -> tuple[Shape, Shape, Shape]:
    _at_least(3, call, "src")
    rank = call["src"].ndim - 2
    return (
        each(strides, rank, "stride", least=1),
        each(dilation, rank, "dilation"),
        each(padding, rank, "padding"),
    )


def _filters(call: Call, groups: int) -> Shape:
    """Splits the first dimension of the weights into groups, and gives their shape before that."""
    shape = call["weights"].shape
    if not isinstance(groups, SupportsIndex):
        raise TypeError(f"groups is {groups!r}, expected an integer")
    if len(shape) != call["src"].ndim or groups < 1 or shape[0] % groups != 0:
        raise InvalidArgumentError(
            f"weights has the shape {shape}, which does not suit src {call['src'].shape} in {groups} groups"
        )
    call.reshape("weights", (groups, shape[0] // groups, *shape[1:]))
    return shape


def convolution(
    x: Tensor,
    weights: Tensor,
    bias: Tensor = None,
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    **options: Unpack[Options],
) -> Tensor:
    """In one to three spatial dimensions. The weights are O x I/groups x kernel, as in PyTorch."""
    call = Call(options, src=x, weights=weights, bias=bias)
    steps, gaps, pads = _window(call, stride, dilation, padding)
    filters, src = _filters(call, groups), call["src"]
    return call.run(
        lambda dst: ops.Convolution(
            src=src,
            weights=call["weights"],
            bias=call.get("bias"),
            dst=dst,
            strides=steps,
            dilation=gaps,
            padding=pads,
        ),
        (src.shape[0], filters[0], *window_positions(src.shape[2:], filters[2:], steps, gaps, pads, pads)),
        like=src,
        dtype=_product_type(call),
    )


def deconvolution(
    x: Tensor,
    weights: Tensor,
    bias: Tensor = None,
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    **options: Unpack[Options],
) -> Tensor:
    """A transposed convolution. The weights are I x O/groups x kernel, as in PyTorch."""
    call = Call(options, src=x, weights=weights, bias=bias)
    steps, gaps, pads = _window(call, stride, dilation, padding)
    ends = tuple(p - o for p, o in zip(pads, each(output_padding, len(pads), "output_padding"), strict=True))
    filters, src = _filters(call, groups), call["src"]
    call.view("weights", call["weights"].permute_axes((0, 2, 1, *range(3, len(filters) + 1))))
    return call.run(
        lambda dst: ops.Deconvolution(
            src=src,
            weights=call["weights"],
            bias=call.get("bias"),
            dst=dst,
            strides=steps,
            dilation=gaps,
            padding=pads,
            padding_end=ends,
        ),
        (
            src.shape[0],
            filters[1] * groups,
            *deconvolved_sizes(src.shape[2:], filters[2:], steps, gaps, pads, ends),
        ),
        like=src,
        dtype=_product_type(call),
    )


def attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor = None,
    *,
    scale: float | None = None,
    causal: bool | ops.CausalMask = False,
    **options: Unpack[Options],
) -> Tensor:
    """softmax(scale queries keys^T + mask) values. `causal=True` is "top_left".

    A mask of bool is true for the keys that take part.
    """
    if mask is not None and desc_of(mask, "mask").dtype == "bool":
        mask = binary(mask, "select", -math.inf, mask, post_ops=[("min", 0.0)])
    call = Call(options, src=queries, keys=keys, values=values, mask=mask)
    _at_least(2, call, "src", "keys", "values")
    if scale is not None and array.array("f", [scale])[0] == 0:
        raise InvalidArgumentError("scale is 0 in f32, expected another number, or None for 1 / sqrt(D)")
    kind: ops.CausalMask = causal if isinstance(causal, str) else "top_left" if causal else "none"
    return call.run(
        lambda dst: ops.Attention(
            src=call["src"],
            keys=call["keys"],
            values=call["values"],
            mask=call.get("mask"),
            dst=dst,
            scale=scale or 0,
            causal=kind,
        ),
        (*call["src"].shape[:-1], call["values"].shape[-1]),
    )


def pool(
    x: Tensor,
    algorithm: ops.PoolingAlgorithm,
    kernel: int | Sequence[int],
    *,
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    **options: Unpack[Options],
) -> Tensor:
    """In one to three spatial dimensions. The stride is by default the size of the kernel."""
    call = Call(options, src=x)
    _at_least(3, call, "src")
    src = call["src"]
    taps = each(kernel, src.ndim - 2, "kernel", least=1)
    steps, gaps, pads = _window(call, taps if stride is None else stride, dilation, padding)
    return call.run(
        lambda dst: ops.Pooling(
            src=src, dst=dst, algorithm=algorithm, kernel=taps, strides=steps, dilation=gaps, padding=pads
        ),
        (*src.shape[:2], *window_positions(src.shape[2:], taps, steps, gaps, pads, pads)),
        like=src,
    )


def resample(
    x: Tensor,
    size: int | Sequence[int],
    algorithm: ops.ResamplingAlgorithm = "nearest",
    **options: Unpack[Options],
) -> Tensor:
    """Resizes the spatial dimensions, as PyTorch's "nearest-exact" and its linear modes do."""
    call = Call(options, src=x)
    src = call["src"]
    return call.run(
        lambda dst: ops.Resampling(src=src, dst=dst, algorithm=algorithm),
        (*src.shape[:2], *each(size, max(src.ndim - 2, 1), "size")),
        like=src,
    )


def eltwise(
    x: Tensor,
    algorithm: str,
    alpha: float | None = None,
    beta: float | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """A function of each element, named as in `post_ops`."""
    call, f = Call(options, src=x), eltwise_post_op(algorithm, alpha, beta)
    src = call["src"]
    return call.run(
        lambda dst: ops.Eltwise(src=src, dst=dst, algorithm=f.algorithm, alpha=f.alpha, beta=f.beta),
        src.shape,
        like=src,
        dtype=src.dtype if _keeps_integers(f) else _real_type(src),
    )


def binary(
    left: Tensor,
    algorithm: BinaryAlgorithm,
    right: Tensor,
    condition: Tensor = None,
    **options: Unpack[Options],
) -> Tensor:
    """With broadcasting; `right` may be a number. "select" takes `left` where the condition is not 0."""
    call = Call(options, src=left, src_1=right, src_2=condition)
    a, b, where = call["src"], call["src_1"], call.get("src_2")
    types = [a.dtype] if isinstance(right, int | float) else [a.dtype, b.dtype]
    if (isinstance(right, float) or algorithm == "div") and not _FLOATS & set(types):
        types.append("f32")
    elif types == ["bool"] and not isinstance(right, bool):
        types.append("s64")
    return call.run(
        lambda dst: ops.Binary(left=a, right=b, condition=where, dst=dst, algorithm=algorithm),
        broadcast(a.shape, b.shape, where.shape if where else ()),
        like=a,
        dtype="bool" if algorithm in ("eq", "ne", "lt", "le", "gt", "ge") else _promoted(*types),
    )


def softmax(x: Tensor, axis: int = -1, *, logarithm: bool = False, **options: Unpack[Options]) -> Tensor:
    call = Call(options, src=x)
    src = call["src"]
    return call.run(
        lambda dst: ops.Softmax(src=src, dst=dst, axis=axis, logarithm=logarithm),
        src.shape,
        like=src,
        dtype=_real_type(src),
    )


def layer_norm(
    x: Tensor,
    scale: Tensor = None,
    shift: Tensor = None,
    *,
    epsilon: float = 1e-5,
    rms: bool = False,
    **options: Unpack[Options],
) -> Tensor:
    """Along the last dimension."""
    call = Call(options, src=x, scale=scale, shift=shift)
    src = call["src"]
    return call.run(
        lambda dst: ops.LayerNormalization(
            src=src, dst=dst, scale=call.get("scale"), shift=call.get("shift"), epsilon=epsilon, rms=rms
        ),
        src.shape,
        like=src,
        dtype=_real_type(src),
    )


def group_norm(
    x: Tensor,
    groups: int,
    scale: Tensor = None,
    shift: Tensor = None,
    *,
    epsilon: float = 1e-5,
    **options: Unpack[Options],
) -> Tensor:
    call = Call(options, src=x, scale=scale, shift=shift)
    src = call["src"]
    return call.run(
        lambda dst: ops.GroupNormalization(
            src=src, dst=dst, scale=call.get("scale"), shift=call.get("shift"), epsilon=epsilon, groups=groups
        ),
        src.shape,
        like=src,
        dtype=_real_type(src),
    )


def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor = None,
    shift: Tensor = None,
    *,
    epsilon: float = 1e-5,
    **options: Unpack[Options],
) -> Tensor:
    """With given statistics, as in inference."""
    call = Call(options, src=x, mean=mean, variance=variance, scale=scale, shift=shift)
    src = call["src"]
    return call.run(
        lambda dst: ops.BatchNormalization(
            src=src,
            dst=dst,
            scale=call.get("scale"),
            shift=call.get("shift"),
            statistics=call["mean"],
            epsilon=epsilon,
            given_statistics=True,
        ),
        src.shape,
        like=src,
        dtype=_real_type(src),
    )


def reduce(
    x: Tensor,
    algorithm: ops.ReductionAlgorithm,
    axis: int | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
    p: float = 2,
    epsilon: float = 0,
    **options: Unpack[Options],
) -> Tensor:
    """Along the axes, or all of them. `p` and `epsilon` are for the norms."""
    call = Call(options, src=x)
    src = call["src"]
    listed: Any = range(src.ndim) if axis is None else axis
    if not isinstance(listed, Sequence) and getattr(listed, "ndim", 0) == 0:
        listed = [listed]
    axes = {_axis(d, src.ndim) for d in listed}
    wide = "f64" if algorithm not in ("sum", "product") else "u64" if src.dtype == "u64" else "s64"
    shape = [1 if d in axes else size for d, size in enumerate(src.shape)]
    return call.run(
        lambda dst: ops.Reduction(src=src, dst=dst, algorithm=algorithm, p=p, epsilon=epsilon),
        shape,
        dtype=src.dtype if src.dtype in _FLOATS or algorithm in ("min", "max") else wide,
        dropped=() if keepdims else axes,
    )


def concat(tensors: Sequence[Tensor], axis: int = 0, **options: Unpack[Options]) -> Tensor:
    if len(tensors) == 0:
        raise InvalidArgumentError("there are no tensors to join")
    named = {f"src_{i}" if i > 0 else "src": tensor for i, tensor in enumerate(tensors)}
    call = Call(options, **named)
    sources = [call[name] for name in named]
    shape = list(sources[0].shape)
    shape[_axis(axis, len(shape))] = sum(source.shape[_axis(axis, source.ndim)] for source in sources)
    return call.run(
        lambda dst: ops.Concat(sources=sources, dst=dst, axis=axis),
        shape,
        like=sources[0],
        dtype=_promoted(*(source.dtype for source in sources)),
    )
