"""Each operator of the back end against eager PyTorch."""

import math
import random

import pytest
import torch
from support import check, fused, layout, scattered
from torch import nn
from torch.nn import functional as F

import primjit as pj

SPECIAL = torch.tensor([0, -0.0, 1, -1, 0.5, -2.5, 3, -3, 6, 25, -25, 1e-20, math.inf, -math.inf, math.nan])


def elementwise(x, y):
    return (
        *(
            x + y,
            x - y,
            x * y,
            x / y,
            torch.add(x, y, alpha=-3),
            torch.sub(x, y, alpha=2),
            x.maximum(y),
            x.minimum(y),
        ),
        *(x + 2, x - 2, 2 - x, x * 3, x * 0, x / 3, x / 4, 3 / x, x / 0, x + math.inf, x * 1, 1 / -x),
        *(
            x**2,
            x**3,
            x**0.5,
            x**-1,
            x**1.5,
            x**-2,
            x.sqrt(),
            x.rsqrt(),
            x.exp(),
            x.log(),
            x.abs(),
            x.round(),
        ),
        *(
            x.relu(),
            F.leaky_relu(x, 0.1),
            F.elu(x),
            F.selu(x),
            F.relu6(x),
            x.sigmoid(),
            x.tanh(),
            F.hardsigmoid(x),
        ),
        *(
            F.softplus(x),
            F.softplus(x, 2),
            x.clamp(-1, 2),
            x.clamp(2, -1),
            x.clamp(min=0.5),
            x.clamp(max=math.inf),
        ),
    )


def activations(x):
    return F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.mish(x), F.hardswish(x), F.glu(x[..., :4])


def test_elementwise_on_special_values():
    check(elementwise, SPECIAL[:, None], SPECIAL)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_elementwise_in_any_layout(dtype):
    rng = random.Random(1)
    x, y = scattered(rng, 3, 5, 7, dtype=dtype), scattered(rng, 5, 1, dtype=dtype)
    check(lambda x, y: (elementwise(x, y), activations(x), x.float() + y, x.half()), x, y)


def test_selection():
    def select(x, y, mask):
        return torch.where(mask, x * 2, y), x.masked_fill(mask, -math.inf), torch.where(mask, y, x.exp())

    check(select, torch.randn(3, 4), torch.randn(4), torch.rand(3, 1) < 0.5)


def test_products():
    def products(a, b, c):
        return (
            *(a @ b, a[0] @ b[0], a @ b[0], a[0] @ b, a[..., :0] @ b[:, :0], a[:, :0] @ b),
            *(
                torch.baddbmm(c, a, b),
                torch.baddbmm(c, a, b, alpha=2, beta=-1),
                torch.addmm(c * math.nan, a[0], b[0], beta=0),
            ),
            a[:1].expand(2, -1, -1) @ b[:1].expand(2, -1, -1),
        )

    check(products, torch.randn(2, 5, 7), torch.randn(2, 9, 7).mT, torch.randn(9))


@pytest.mark.parametrize("seed", range(6))
def test_windows(seed):
    rng = random.Random(seed)
    rank = 1 + seed % 3
    name = f"{rank}d"

    def some(least, most):
        return tuple(rng.randint(least, most) for _ in range(rank))

    layers = nn.ModuleList()
    for groups in (1, 2, 6):
        fields = {
            "stride": some(1, 3),
            "padding": some(0, 2),
            "dilation": some(1, 2),
            "groups": groups,
            "bias": groups != 2,
        }
        layers.append(getattr(nn, "Conv" + name)(6, 12, some(1, 3), **fields))
        extra = tuple(rng.randrange(stride) for stride in fields["stride"])
        layers.append(getattr(nn, "ConvTranspose" + name)(6, 12, some(1, 3), output_padding=extra, **fields))
    for rounds_up in (False, True):
        layers.append(
            getattr(nn, "MaxPool" + name)(some(2, 3), some(1, 3), some(0, 1), some(1, 2), ceil_mode=rounds_up)
        )
        layers.append(
            getattr(nn, "AvgPool" + name)(some(2, 3), some(1, 3), some(0, 1), rounds_up, not rounds_up)
        )
        layers.append(getattr(nn, "AvgPool" + name)(some(2, 3), ceil_mode=rounds_up))
    layers.append(getattr(nn, "AdaptiveAvgPool" + name)(1))
    layers.append(nn.Upsample(scale_factor=3))
    layers.append(nn.Upsample(some(3, 12), mode=("linear", "bilinear", "trilinear")[rank - 1]))
    layers.append(
        nn.Sequential(
            getattr(nn, "ZeroPad" + name)(some(0, 2) + some(0, 2)),
            getattr(nn, "Conv" + name)(6, 5, 3, padding=1),
        )
    )
    check(lambda x: [layer(x) for layer in layers], scattered(rng, 2, 6, *some(6, 9)))


def test_a_crop_is_not_merged_with_a_convolutions_padding():
    conv = nn.Conv1d(4, 3, 3, padding=1)
    check(lambda x: conv(F.pad(x, (-1, 2))), torch.randn(2, 4, 6))


def test_padding_and_rolling():
    def model(x):
        return (
            F.pad(x, (0, 0)),
            F.pad(x, (2, -1, 0, 3), value=7),
            F.pad(x[0, 0], (0, 1)),
            x.roll((1, -7, 3), (0, 2, 1)),
        )

    check(model, scattered(random.Random(0), 2, 3, 5))


def test_images_without_a_batch():
    conv = nn.Conv2d(4, 3, 3)
    check(
        lambda x: (conv(x), F.max_pool2d(x, 2), F.adaptive_avg_pool2d(x, (2, 3)), F.pixel_shuffle(x, 2)),
        torch.randn(4, 6, 6),
    )


@pytest.mark.parametrize("seed", range(2))
def test_normalizations_and_reductions(seed):
    layers = nn.ModuleList(
        [
            nn.LayerNorm(7),
            nn.LayerNorm((5, 7), bias=False),
            nn.RMSNorm(7),
            nn.GroupNorm(2, 6),
            nn.BatchNorm2d(6),
            nn.InstanceNorm2d(6),
            nn.PReLU(6),
        ]
    ).eval()
    for tensor in [*layers.parameters(), layers[4].running_mean, layers[4].running_var]:
        tensor.uniform_(0.5, 2)

    def model(x, mean):
        reduced = (
            x.sum((0, 2)),
            x.mean(),
            x.amax(-1, True),
            x.amin((1, 3)),
            x.max(),
            F.normalize(x),
            x.norm(1, 2),
        )
        return (
            [layer(x) for layer in layers],
            reduced,
            x.softmax(1),
            x.log_softmax(-1),
            F.batch_norm(x, mean, mean.exp()),
        )

    rng = random.Random(seed)
    check(model, scattered(rng, 2, 6, 5, 7), scattered(rng, 6))


@pytest.mark.parametrize("seed", range(25))
def test_random_chains_of_views_and_fusions(seed):
    rng = random.Random(seed)
    steps = [rng.randrange(13) for _ in range(14)]
    picks = [rng.randrange(1000) for _ in steps]
    weights = nn.ParameterList([torch.randn(n, n) / n for n in range(1, 25)])

    def model(x, noise):
        seen = [x]
        for step, pick in zip(steps, picks, strict=True):
            d, other = pick % x.dim(), seen[pick % len(seen)]
            if step == 0:
                x = x.transpose(d, -1)
            elif step == 1:
                x = x.flatten(d - 1, d) if d > 0 else x.unsqueeze(1)
            elif step == 2 and x.shape[d] % 2 == 0:
                x = x.unflatten(d, (2, -1))
            elif step == 3:
                x = x.chunk(2, d)[-1] if pick % 2 else x[..., ::2]
            elif step == 4 and x.shape[-1] <= 24:
                x = x @ weights[x.shape[-1] - 1]
            elif step == 5:
                x = x.tanh()
            elif step == 6 and other.numel() == x.numel():
                x = other.reshape(x.shape) - x if pick % 2 else x * other.reshape(x.shape)
            elif step == 7:
                x = x + noise[: x.shape[d]].view(-1, *[1] * (x.dim() - 1 - d))
            elif step == 8:
                x = x.contiguous() if pick % 2 else x.unsqueeze(0).expand(2, *x.shape)
            elif step == 9:
                x = torch.cat([x, -x], d)
            elif step == 10:
                x = x.sin()
            elif step == 11:
                x = x.softmax(d) * 3
            elif step == 12:
                x = x + noise[: x.numel()].view(x.shape)
            seen.append(x)
        return x, seen[picks[0] % len(seen)]

    tensors = scattered(rng, 2, 4, 6), torch.randn(20000)
    check(model, *tensors, left=None)
    for got, expected in zip(torch.compile(model, backend="primjit")(*tensors), model(*tensors), strict=True):
        assert got.is_contiguous() == expected.is_contiguous()


def test_results_have_eager_layouts_and_aliases():
    conv = nn.Conv2d(3, 4, 1)

    def model(x):
        y = conv(x).relu()
        return y, y.flatten(1), y.clone(), x.clone(), x[0]

    for x in (torch.randn(2, 3, 4, 4), torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last)):
        got, expected = torch.compile(model, backend="primjit")(x), model(x)
        assert list(map(layout, got)) == list(map(layout, expected))
        for results in (got, expected):
            results[0].zero_()
        assert [bool(result.any()) for result in got] == [bool(result.any()) for result in expected]
        assert got[3].data_ptr() != x.data_ptr() == got[4].data_ptr()


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))), "gelu"),
        (lambda x: x * 0.5 * (1 + torch.tanh(0.79788456 * x * (1 + 0.044715 * x * x))), "gelu"),
        (lambda x: x * (torch.erf(x / math.sqrt(2)) + 1) / 2, "gelu"),
        (lambda x: x * torch.sigmoid(1.702 * x), "swish"),
    ],
)
def test_a_spelled_out_activation_is_one_post_op(function, name):
    layer = nn.Linear(8, 8)
    assert fused(check(lambda x: function(layer(x)), 5 * torch.randn(2, 4, 8))) == [f"addmm {name}"]


def test_a_function_that_only_resembles_gelu_stays_as_it_is():
    report = check(lambda x: 0.5 * x * (1 + torch.tanh(0.79788456 * (x + 0.0447 * x**3))), torch.randn(99))
    assert "gelu" not in str(report)


@pytest.mark.parametrize("hide", ["nothing", "add", "fill", "both"])
def test_spelled_out_attention_is_fused(hide):
    def attend(q, k, v, bias, hidden):
        scores = q @ k.mT / 4
        scores = scores + bias if hide in ("add", "both") else scores
        scores = scores.masked_fill(hidden, torch.finfo(q.dtype).min) if hide in ("fill", "both") else scores
        return scores.softmax(-1) @ v

    hidden = torch.rand(2, 1, 5, 7) < 0.3
    hidden[0, 0, 0] = True
    report = check(
        attend,
        torch.randn(2, 3, 5, 8),
        torch.randn(2, 3, 7, 8),
        torch.randn(2, 3, 7, 4),
        torch.randn(3, 5, 7),
        hidden,
    )
    assert "attention" in fused(report)


def test_attention_whose_weights_are_returned_is_not_fused():
    def attend(q, k):
        shares = (q @ k.mT).softmax(-1)
        return shares @ k, shares

    assert fused(check(attend, torch.randn(2, 5, 8), torch.randn(2, 7, 8))) == ["bmm", "_softmax", "bmm"]


def test_scaled_dot_product_attention():
    def attend(q, k, mask):
        return (
            F.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True),
            F.scaled_dot_product_attention(q[:, :2], k, k, mask, scale=0.1),
            F.scaled_dot_product_attention(q[0, :2], k[0], k[0, ..., :3]),
        )

    mask = torch.rand(2, 1, 5, 7) < 0.7
    mask[0, 0, 0] = False
    report = check(attend, torch.randn(2, 4, 5, 8), torch.randn(2, 2, 7, 8), mask, left=["scalar_tensor"])
    assert sum(isinstance(entry.desc.operation, pj.Attention) for entry in report.entries if entry.desc) == 3


def test_what_primjit_lacks_stays_with_pytorch_and_has_a_reason():
    def model(x):
        values, indices = F.max_pool1d(x.relu(), 2, return_indices=True)
        return values.cumsum(-1).exp() + indices, x.double() * 2

    report = check(model, torch.randn(2, 3, 8), left=None)
    reasons = {entry.operators[0]: entry.reason for entry in report.left_to_pytorch}
    assert reasons["cumsum"] == "primjit has no such operator"
    assert "first result" in reasons["max_pool2d_with_indices"]
    assert "float64" in reasons["mul"]
    assert "cumsum (1)" in str(report)


def test_a_copy_that_two_nodes_share_takes_no_post_op():
    def model(x):
        flat, normal = x.flatten(1), F.layer_norm(x, x.shape[1:])
        return flat.relu(), normal

    check(model, torch.randn(2, 3, 4, 4).to(memory_format=torch.channels_last))


def test_a_number_is_not_rounded_to_a_narrow_type():
    check(lambda x: (x.sum() / x.numel(), x * 100 / 70000.0), torch.rand(300, 300).half())


@pytest.mark.parametrize("value", [-1e9, torch.finfo(torch.float32).min])
def test_fills_replace_each_other(value):
    def attend(q, k, later, padded):
        return (q @ k.mT).masked_fill(later, value).masked_fill(padded, value).softmax(-1) @ k

    masks = torch.ones(4, 4).triu(1).bool(), torch.tensor([True, True, False, False])
    check(attend, 20 * torch.randn(1, 2, 4, 8), torch.randn(1, 2, 4, 8), *masks)


def test_interpolation_keeps_its_derivative_in_forward_mode():
    def tangent(x):
        return torch.func.jvp(lambda y: F.interpolate(y, scale_factor=2) * 2, (x,), (2 * x,))

    check(tangent, torch.randn(1, 2, 3, 3), left=None)


def test_a_view_that_needs_its_layout_is_not_folded():
    weights = nn.ParameterList([torch.randn(4, 2)])
    check(lambda x: x + torch.view_as_complex((weights[0].t() * 2).t()).abs(), torch.randn(4), left=None)
