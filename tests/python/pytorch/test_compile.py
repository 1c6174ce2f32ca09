"""Programs under `torch.compile` on `mps`: Inductor's Metal code against eager on the CPU."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._inductor import config

import anymetal as am


@pytest.fixture(autouse=True)
def seeded(mps):
    torch.manual_seed(0)
    torch.compiler.reset()
    with config.patch(compile_threads=1):
        yield


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def rotary(x):
    angle = torch.arange(x.shape[0], device=x.device)[:, None] * 0.9 ** torch.arange(8).to(x)
    a, b = x.chunk(2, -1)
    return torch.cat([a * angle.cos() - b * angle.sin(), a * angle.sin() + b * angle.cos()], -1)


def mutation(x, y):
    x += y.neg_().sigmoid()
    return x.clamp_(-1, 1)


def with_a_break(x):
    y = x.exp().sum(0)
    return y.log() if y[0].item() > 0 and x.is_mps == y.is_mps else y


def quantised(x):
    scale = x.abs().amax(1, keepdim=True) / 127
    return (x / scale).round().to(torch.int8), scale


# Each is a function, and what makes its arguments.
PROGRAMS = {
    "gelu": (lambda x, b: F.gelu(x + b) * x.tanh(), lambda: (randn(33, 70), randn(70))),
    "special": (lambda x: (x.abs() + 1).lgamma() + x.erf() * x.i0(), lambda: (randn(301),)),
    "transposed": (lambda a, b: a.T * b + a.flip(0).T, lambda: (randn(19, 45), randn(45, 1))),
    "softmax": (lambda x: x.softmax(-1), lambda: (randn(7, 333),)),
    "long_sum": (lambda x: (x * x).sum() / x.numel(), lambda: (randn(5003),)),
    "layer_norm": (lambda x, w: F.layer_norm(x, (96,), w, w), lambda: (randn(5, 96), randn(96))),
    "var_mean": (lambda x: torch.var_mean(x, 0), lambda: (randn(1500, 3),)),
    "argmax": (lambda x: (x.argmax(1), x.amin(0), (x > 2).any(1)), lambda: (randn(9, 130),)),
    "half": (lambda x: F.silu(x) * x.float().mean(1, True).half(), lambda: (randn(6, 50).half(),)),
    "bfloat": (lambda x: F.softplus(x), lambda: (randn(257, dtype=torch.bfloat16),)),
    "integers": (
        lambda n: ((n // 7) ^ (n % 5 << 3), n.sum(1)),
        lambda: (torch.randint(-999, 999, (4, 100)),),
    ),
    "embedding": (
        lambda table, i: F.embedding(i, table).mean(1),
        lambda: (randn(50, 12), torch.randint(50, (6, 9))),
    ),
    "scatter_add": (
        lambda x, i: x.new_zeros(10).index_add(0, i, x.square()),
        lambda: (randn(300), torch.randint(10, (300,))),
    ),
    "cross_entropy": (F.cross_entropy, lambda: (randn(12, 41), torch.randint(41, (12,)))),
    "pad_and_pool": (
        lambda x: F.avg_pool2d(F.pad(x, (1, 2, 2, 1), "reflect"), 3, 2),
        lambda: (randn(2, 3, 11, 10),),
    ),
    "upsample": (
        lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        lambda: (randn(1, 2, 6, 7),),
    ),
    "convolution": (
        lambda x, w: F.max_pool2d(F.conv2d(x, w, padding=1).relu(), 2),
        lambda: (randn(2, 3, 8, 8), randn(4, 3, 3, 3)),
    ),
    "attention": (
        lambda q: F.scaled_dot_product_attention(q, q.cos(), q + 1, is_causal=True),
        lambda: (randn(1, 2, 13, 8),),
    ),
    "rotary": (rotary, lambda: (randn(21, 16),)),
    "mutation": (mutation, lambda: (randn(6, 9), randn(9))),
    "graph_break": (with_a_break, lambda: (randn(40, 5),)),
    "quantised": (quantised, lambda: (randn(5, 64),)),
}


def compare(function, arguments, compiled=None):
    """Only Inductor's kernels run on us, so the count of dispatches shows that it made some."""
    moved = [x.to("mps") for x in arguments]
    dispatches = am.counters().dispatches
    result = (compiled or torch.compile(function))(*moved)
    assert am.counters().dispatches > dispatches
    expected = function(*arguments)
    tolerance = 1e-4 if arguments[0].element_size() > 2 else 1e-2
    torch.testing.assert_close(
        (result, moved), (expected, arguments), check_device=False, atol=tolerance, rtol=tolerance
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_matches_eager(name):
    function, make = PROGRAMS[name]
    compare(function, make())


def test_dynamic_shapes():
    def normalised(x):
        return x * (x.square().mean(1, keepdim=True) + 1e-5).rsqrt()

    compiled = torch.compile(normalised, dynamic=True)
    for shape in [(5, 37), (3, 1100)]:
        compare(normalised, [randn(*shape)], compiled)


def test_a_training_step():
    first = nn.Sequential(nn.Linear(10, 24), nn.LayerNorm(24), nn.GELU(), nn.Linear(24, 5))
    x, labels = randn(17, 10), torch.randint(5, (17,))
    states = []
    for where, prepare in [("cpu", lambda function: function), ("mps", torch.compile)]:
        model = copy.deepcopy(first).to(where)
        optimiser = torch.optim.SGD(model.parameters(), 0.1, weight_decay=0.1)
        loss = prepare(lambda x, labels, model=model: F.cross_entropy(model(x), labels))
        step = prepare(optimiser.step)
        for _ in range(2):
            optimiser.zero_grad()
            counts = [am.counters().dispatches]
            value = loss(x.to(where), labels.to(where))
            for phase in (lambda: None, value.backward, step):
                phase()
                counts.append(am.counters().dispatches)
            assert len(set(counts)) == (4 if where == "mps" else 1)
        states.append(model.state_dict())
    torch.testing.assert_close(*states, check_device=False, atol=1e-5, rtol=1e-4)


def test_a_custom_operator_and_a_shader_among_inductors_kernels():
    sine = am.torch.custom_op(am.sin, "compiled", backward=lambda gradient, x: gradient * x.cos())
    shader = torch.mps.compile_shader(
        "kernel void twice(device float* x, uint i [[thread_position_in_grid]]) { x[i] *= 2; }"
    )

    @torch.compile
    def program(x):
        shader.twice(factor := x.detach() + 1)
        return (sine(x * 3) * factor).sum()

    x = randn(50).to("mps").requires_grad_()
    program(x).backward()
    torch.testing.assert_close(x.grad, 6 * (3 * x).cos() * (x + 1))


def test_an_index_out_of_bounds_is_reported():
    gather = torch.compile(lambda x, i: x[i] + 1)
    with pytest.raises(RuntimeError, match="(?i)index"):
        gather(randn(5).to("mps"), torch.tensor([1, 5], device="mps"))


def test_a_broken_kernel_fails_the_comparison(monkeypatch):
    compile_shader = torch.mps.compile_shader
    monkeypatch.setattr(
        torch.mps,
        "compile_shader",
        lambda source: compile_shader(source.replace("::tanh", "::sin")),
    )
    # A kernel that Inductor has loaded stays loaded, so each run needs one of its own.
    offset = am.counters().dispatches
    with pytest.raises(AssertionError, match="not close"):
        compare(lambda x: x.tanh() * (offset + 1), [randn(99)])
