"""Every implementation of the one-call functions, against PyTorch on seeded random problems."""

import random

import numpy as np
import pytest
import torch
from support import assert_close, layout, scattered
from torch.nn import functional as F

import primjit as pj

SPATIAL = {1: "1d", 2: "2d", 3: "3d"}


def sizes(rng, count, most=9, least=1):
    return [rng.randint(least, most) for _ in range(count)]


def matmul(rng, new):
    m, n, k = sizes(rng, 3, 40)
    a = rng.choice([(k,), (m, k), (2, m, k), (3, 1, m, k)])
    b = rng.choice([(k,), (k, n), (2, k, n)])
    return pj.matmul, torch.matmul, (new(*a), new(*b))


def linear(rng, new):
    m, n, k = sizes(rng, 3, 40)
    return pj.linear, F.linear, (new(2, m, k), new(n, k), new(n))


def convolution(rng, new, transposed=False):
    rank, groups, (inputs, outputs) = rng.randint(1, 3), rng.choice([1, 1, 3]), sizes(rng, 2)
    fields = {
        "stride": sizes(rng, rank, 3),
        "dilation": sizes(rng, rank, 2),
        "padding": sizes(rng, rank, 2, 0),
        "groups": groups,
    }
    if transposed:
        fields["output_padding"] = [rng.randrange(stride) for stride in fields["stride"]]
    first = (inputs * groups, outputs) if transposed else (outputs * groups, inputs)
    tensors = (
        new(2, inputs * groups, *sizes(rng, rank, 8, 5)),
        new(*first, *sizes(rng, rank, 3)),
        new(outputs * groups),
    )
    ours, theirs = (pj.deconvolution, "conv_transpose") if transposed else (pj.convolution, "conv")
    return (
        lambda *t, **o: ours(*t, **fields, **o),
        lambda *t: getattr(F, theirs + SPATIAL[rank])(*t, **fields),
        tensors,
    )


def deconvolution(rng, new):
    return convolution(rng, new, transposed=True)


def attention(rng, new):
    q, k, d, e = sizes(rng, 4, 30)
    causal, heads = rng.random() < 0.5, rng.choice([1, 2, 4])
    tensors = (
        new(2, 4, q, d),
        new(2, heads, k, d),
        new(2, heads, k, e),
        *([] if causal else [new(2, 1, 1, k)]),
    )
    return (
        lambda *t, **o: pj.attention(*t, causal=causal, **o),
        lambda *t: F.scaled_dot_product_attention(*t, is_causal=causal, enable_gqa=True),
        tensors,
    )


def pool(rng, new):
    rank, algorithm = rng.randint(1, 3), rng.choice(["max", "average", "average_with_padding"])
    kernel, fields = (
        sizes(rng, rank, 3, 2),
        {"stride": sizes(rng, rank, 3), "padding": sizes(rng, rank, 1, 0)},
    )
    counts = {} if algorithm == "max" else {"count_include_pad": algorithm != "average"}
    theirs = getattr(F, ("max_pool" if algorithm == "max" else "avg_pool") + SPATIAL[rank])
    return (
        lambda x, **o: pj.pool(x, algorithm, kernel, **fields, **o),
        lambda x: theirs(x, kernel, **fields, **counts),
        (new(2, rng.randint(1, 20), *sizes(rng, rank, 8, 3)),),
    )


def resample(rng, new):
    size = sizes(rng, 2, 20)
    return (
        lambda x, **o: pj.resample(x, size, "linear", **o),
        lambda x: F.interpolate(x, size, mode="bilinear"),
        (new(*sizes(rng, 4)),),
    )


def eltwise(rng, new):
    name = rng.choice(
        ["relu", "elu", "gelu", "silu", "sigmoid", "tanh", "mish", "softplus", "hardswish", "hardsigmoid"]
    )
    return lambda x, **o: pj.eltwise(x, name, **o), getattr(F, name), (new(*sizes(rng, rng.randint(0, 4))),)


def binary(rng, new):
    name, shape = rng.choice(["add", "sub", "mul", "min", "max"]), sizes(rng, 3)
    tensors = [new(*[rng.choice([1, n, n]) for n in shape[skipped:]]) for skipped in (0, rng.randint(0, 3))]
    return lambda a, b, **o: pj.binary(a, name, b, **o), getattr(torch, name), tensors


def softmax(rng, new):
    axis, log = rng.randint(-3, 2), rng.random() < 0.5
    return (
        lambda x, **o: pj.softmax(x, axis, logarithm=log, **o),
        lambda x: (F.log_softmax if log else F.softmax)(x, axis),
        (new(*sizes(rng, 3, 20)),),
    )


def layer_norm(rng, new):
    n = rng.randint(8, 70)
    if rng.random() < 0.5:
        return pj.layer_norm, lambda x, *t: F.layer_norm(x, [n], *t), (new(3, 5, n), new(n), new(n))
    return (
        lambda *t, **o: pj.layer_norm(*t, rms=True, **o),
        lambda x, w: F.rms_norm(x, [n], w, 1e-5),
        (new(4, n), new(n)),
    )


def group_norm(rng, new):
    groups, n = sizes(rng, 2, 5)
    tensors = new(2, groups * n, *sizes(rng, 2, 9, 3)), new(groups * n), new(groups * n)
    return (
        lambda x, *t, **o: pj.group_norm(x, groups, *t, **o),
        lambda x, *t: F.group_norm(x, groups, *t),
        tensors,
    )


def batch_norm(rng, new):
    n = rng.randint(1, 20)
    return (
        pj.batch_norm,
        F.batch_norm,
        (new(2, n, *sizes(rng, 2)), new(n).contiguous(), new(n).abs() + 1, new(n), new(n)),
    )


def reduce(rng, new):
    name, theirs = rng.choice(
        [("sum", torch.sum), ("mean", torch.mean), ("max", torch.amax), ("min", torch.amin)]
    )
    axes, keeps = rng.sample(range(-4, 0), rng.randint(1, 4)), rng.random() < 0.5
    return (
        lambda x, **o: pj.reduce(x, name, axes, keepdims=keeps, **o),
        lambda x: theirs(x, axes, keeps),
        (new(*sizes(rng, 4)),),
    )


def concat(rng, new):
    axis, shape = rng.randint(0, 2), sizes(rng, 3)
    tensors = [new(*shape[:axis], n, *shape[axis + 1 :]) for n in sizes(rng, 3, 5, 0)]
    return lambda *t, **o: pj.concat(t, axis, **o), lambda *t: torch.cat(t, axis), tensors


PROBLEMS = [
    *(matmul, linear, convolution, deconvolution, attention, pool, resample, eltwise),
    *(binary, softmax, layer_norm, group_norm, batch_norm, reduce, concat),
]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("problem", PROBLEMS)
def test_agrees_with_pytorch(problem, seed, described):
    rng = random.Random(seed)
    dtype = (torch.float32, torch.float32, torch.bfloat16, torch.float16)[seed % 4]
    ours, theirs, tensors = problem(rng, lambda *shape: scattered(rng, *shape, dtype=dtype))
    expected = theirs(*(tensor.double().contiguous() for tensor in tensors))
    post_ops = []
    if seed % 3 == 0:
        residual = scattered(rng, *expected.shape, dtype=dtype)
        post_ops, expected = [("add", residual), ("relu", 0.25)], F.leaky_relu(expected + residual, 0.25)
    assert_close(ours(*tensors, post_ops=post_ops), expected.to(dtype))
    for name in [candidate.impl for candidate in described[0]]:
        assert_close(ours(*tensors, post_ops=post_ops, impl=name), expected.to(dtype))


@pytest.fixture
def described(monkeypatch):
    descs = []
    monkeypatch.setattr(pj._calls, "Primitive", lambda desc: descs.append(desc) or pj.Primitive(desc))
    return descs


def test_integers_multiply_exactly():
    a, b = (
        torch.randint(0, 256, (7, 300), dtype=torch.uint8),
        torch.randint(-128, 128, (300, 9), dtype=torch.int8),
    )
    assert_close(pj.matmul(a, b), a.int() @ b.int())


def test_a_result_is_wide_enough():
    small, whole, x = torch.full((10,), 100, dtype=torch.uint8), torch.arange(10).int(), torch.rand(10)
    assert_close(
        [
            pj.reduce(small, "sum"),
            pj.reduce(small > 0, "sum"),
            pj.reduce(whole, "mean"),
            pj.concat([whole, x]),
        ],
        [small.sum(), (small > 0).sum(), whole.double().mean(), torch.cat([whole, x])],
    )
    assert_close(
        [
            pj.binary(whole, "mul", x),
            pj.binary(whole, "div", 4),
            pj.binary(x, "lt", 0.5),
            pj.binary(whole, "add", 1 << 30),
        ],
        [whole * x, whole / 4, x < 0.5, whole + (1 << 30)],
    )
    assert_close(pj.eltwise(x.double(), "relu", post_ops=("mul", 0.1)), x.double() * 0.1)


def test_a_mask_of_bool_says_which_keys_take_part():
    q, mask = torch.randn(1, 2, 5, 8), torch.rand(5, 5) < 0.6
    assert_close(pj.attention(q, q, q, mask), F.scaled_dot_product_attention(q, q, q, mask))


def test_out_may_overlap_an_input():
    x = torch.arange(100.0)
    pj.eltwise(x[:-1], "linear", -1, out=x[1:], post_ops=None, threads=None)
    assert_close(x[1:], -torch.arange(99.0))


def test_a_result_has_the_layout_of_its_source():
    x = torch.randn(2, 8, 5, 5).to(memory_format=torch.channels_last)
    assert layout(pj.convolution(x, torch.randn(8, 8, 1, 1))) == layout(x)


def test_out_is_written_in_place_and_read_by_a_sum():
    a, b, whole = torch.randn(4, 5), torch.randn(5, 6), torch.ones(4, 12)
    out = whole[:, ::2]
    assert pj.matmul(a, b, out=out, post_ops=[("sum", 2)]) is out
    assert_close([out, whole[:, 1::2]], [a @ b + 2, torch.ones(4, 6)])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: pj.matmul(x, x), ValueError, "2x3"),
        (lambda x: pj.matmul(x, None), TypeError, "weights is None"),
        (lambda x: pj.matmul([[1]], x), TypeError, "src: got a list"),
        (lambda x: pj.matmul(x, x.T, post_op="relu"), TypeError, "'post_op' is no option"),
        (lambda x: pj.matmul(x, x.T, post_ops="rleu"), ValueError, "post-op 0 is 'rleu'"),
        (lambda x: pj.matmul(x, x.T, post_ops=["add", x]), ValueError, "with a tensor"),
        (lambda x: pj.matmul(x, x.T, post_ops="clip"), ValueError, "clip needs its alpha"),
        (lambda x: pj.matmul(x, x.T, post_ops="sum"), ValueError, "out must be given"),
        (lambda x: pj.matmul(x, x.T, out=x), ValueError, r"out has the shape \(2, 3\)"),
        (lambda x: pj.matmul(x, x.T, impl="fast"), ValueError, "ref:interpreter"),
        (lambda x: pj.matmul(x, x.T, dtype="f33"), ValueError, "f33"),
        (lambda x: pj.softmax(x.to(torch.complex64)), ValueError, "complex64"),
        (lambda x: pj.pool(x[None], "max", 2, padding="same"), TypeError, "padding is 'same'"),
        (lambda x: pj.reduce(x, "sum", 2), ValueError, "axis is 2"),
        (lambda x: pj.pool(x[None], "max", 2, stride=0), ValueError, "stride is 0"),
        (lambda x: pj.convolution(x[None], x[None], groups=2), ValueError, "2 groups"),
    ],
)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(2, 3))


def test_mixed_integers_get_numpys_type_and_lose_nothing():
    types = [np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)]
    for a in types:
        for b in types:
            parts = [np.array([np.iinfo(each).min, np.iinfo(each).max], each) for each in (a, b)]
            np.testing.assert_array_equal(pj.concat(parts), np.concatenate(parts), strict=True)


def test_a_number_keeps_its_value():
    assert pj.binary(np.array([True, False]), "mul", 255).tolist() == [255, 0]
    assert pj.binary(np.array([1], np.uint64), "add", 2**63).tolist() == [2**63 + 1]
    with pytest.raises(ValueError, match="more than 64 bits"):
        pj.binary(np.array([1], np.uint64), "add", 2**64)


def test_slips_are_named():
    x = np.ones((2, 3), np.float32)
    assert pj.reduce(x, "sum", np.array([0, 1])) == 6
    operation = pj.Reorder(src=pj.describe(x), dst=pj.describe(x))
    for call, words in [
        (lambda: pj.reduce(x, "sum", 0.5), "integer"),
        (lambda: pj.Primitive(operation), "expected a PrimitiveDesc"),
        (lambda: pj.tune(operation), "expected a PrimitiveDesc"),
        (lambda: pj.PrimitiveDesc(operation, forward=1), "forward is a int"),
        (lambda: pj.set_cache_capacity(-1), "size.*integer in range"),
    ]:
        with pytest.raises(TypeError, match=words):
            call()
    with pytest.raises(ValueError, match="scale is 0"):
        pj.attention(x, x, x, scale=1e-60)


def test_integers_become_f32_where_results_are_not_whole():
    x = torch.tensor([[1, 2, -3]], dtype=torch.int32)
    assert_close(pj.softmax(x), x.float().softmax(-1))
    assert_close(pj.layer_norm(x), torch.nn.functional.layer_norm(x.float(), (3,)))
    assert_close(pj.eltwise(x, "tanh"), x.tanh())
    assert_close(pj.eltwise(x, "linear", 0.5), x * 0.5)
    assert_close(pj.eltwise(x, "pow", 1, -1), 1 / x)
    assert_close(pj.eltwise(x, "pow", 1, 3), x**3)
    assert_close(pj.eltwise(x, "relu"), x.relu())
    assert_close(pj.eltwise(x, "clip", -float("inf"), 1), x.clamp(max=1))


def test_a_bad_number_is_blamed_by_its_own_name():
    x = torch.ones(1, 1, 4)
    for call, message in [
        (lambda: pj.pool(x, "max", 0), "kernel is 0"),
        (lambda: pj.convolution(x, x, padding=2**70), "padding is"),
        (lambda: pj.convolution(x, x, groups=1.0), "groups is 1.0"),
        (lambda: pj.softmax(x, post_ops=[("mul", 10**400)]), "post_op_0 is an integer beyond"),
    ]:
        with pytest.raises((pj.InvalidArgumentError, TypeError), match=message):
            call()
