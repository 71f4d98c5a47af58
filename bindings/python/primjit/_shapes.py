"""Arithmetic on shapes and strides."""

import operator
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TypeAlias

from ._errors import InvalidArgumentError

Shape: TypeAlias = tuple[int, ...]


def broadcast(*shapes: Sequence[int]) -> Shape:
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(set(sizes) - {1}) > 1:
            raise InvalidArgumentError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append(0 if 0 in sizes else max(sizes))
    return tuple(reversed(result))


def order_of(shape: Sequence[int], strides: Sequence[int]) -> Shape:
    """The dimensions from the outermost to the innermost."""
    return tuple(sorted(range(len(shape)), key=lambda d: (-strides[d], -shape[d])))


def channels_last(rank: int) -> Shape:
    return (0, *range(2, rank), 1)


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> Shape:
    strides = [0] * len(shape)
    stride = 1
    for d in reversed(range(len(shape)) if order is None else order):
        strides[d] = stride
        stride *= shape[d] or 1
    return tuple(strides)


def each(value: int | Sequence[int], count: int, name: str = "a list", least: int = -(2**56)) -> Shape:
    """A value for each of `count` spatial dimensions."""
    try:
        values = tuple(map(operator.index, value if isinstance(value, Iterable) else [value]))
    except TypeError:
        raise TypeError(
            f"{name} is {value!r}, expected an integer, or one for each spatial dimension"
        ) from None
    if len(values) not in (1, count):
        raise InvalidArgumentError(f"{name} has {len(values)} values, expected 1 or {count}")
    if not all(least <= one <= 2**56 for one in values):
        raise InvalidArgumentError(f"{name} is {value!r}, expected {least} to 2^56")
    return values * count if len(values) == 1 else values


def window_positions(
    sizes: Shape, kernel: Shape, strides: Shape, dilation: Shape, padding: Shape, padding_end: Shape
) -> Shape:
    axes = zip(sizes, kernel, strides, dilation, padding, padding_end, strict=True)
    return tuple(max(0, (x + p + e - (k - 1) * d - 1) // s + 1) for x, k, s, d, p, e in axes)


def deconvolved_sizes(
    sizes: Shape, kernel: Shape, strides: Shape, dilation: Shape, padding: Shape, padding_end: Shape
) -> Shape:
    axes = zip(sizes, kernel, strides, dilation, padding, padding_end, strict=True)
    return tuple((x - 1) * s + (k - 1) * d + 1 - p - e for x, k, s, d, p, e in axes)
