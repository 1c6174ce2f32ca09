"""Functors as ATen's operators on `mps`, and as custom operators."""

import pytest
import torch

import anymetal as am

pytestmark = pytest.mark.usefixtures("mps")


def functor(name, parameters, body, **options):
    declared = ", ".join(f"T {x}" for x in parameters)
    call = f"template <typename T> auto operator()({declared}) {{ return {body}; }}"
    source = f"struct {name}_functor {{ {call} }};"
    return am.define_operator(name, source, arity=len(parameters) - ("alpha" in options), **options)


@pytest.fixture
def implement():
    undo = []
    yield lambda name, operator: undo.append(am.torch.implement(name, operator))
    for each in undo:
        each()


@pytest.fixture
def skewed(implement):
    """An `atan2` that PyTorch's own cannot be taken for."""
    implement("atan2", functor("skewed", "yx", "y - 2 * x", result="float"))


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to("mps")


def test_each_form_runs_the_functor(skewed):
    y, x = random(7, 5).T, random(14)[::2]
    expected = y.cpu() - 2 * x.cpu()
    out, empty = torch.zeros(5, 14, device="mps"), torch.empty(0, device="mps")
    torch.atan2(y, x, out=out[:, ::2])
    for result in (y.atan2(x), torch.arctan2(y, x), torch.atan2(y, x, out=empty), out[:, ::2]):
        torch.testing.assert_close(result.cpu(), expected)
    assert not out[:, 1::2].any()
    assert y.atan2_(x) is y
    torch.testing.assert_close(y.cpu(), expected)
    assert torch.atan2(torch.ones(1), torch.ones(1)) == pytest.approx(torch.pi / 4)


def test_types_meet_as_in_pytorch(skewed):
    whole, half = torch.arange(3, device="mps"), random(3).half()
    for y, x in [(whole, whole), (half, whole), (half, random(1)[0]), (half, torch.tensor(2))]:
        result = y.atan2(x)
        assert result.dtype == torch.atan2(y.cpu(), x.cpu()).dtype
        torch.testing.assert_close(result, (y - 2 * x).to(result.dtype))


def test_an_operand_may_overlap_the_result(skewed):
    x = random(64, 64)
    expected = x.cpu().T - 2 * x.cpu()[3]
    torch.testing.assert_close(torch.atan2(x.T, x[3], out=x).cpu(), expected)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (lambda: torch.empty(3), "same device"),
        (lambda: torch.empty(3, dtype=torch.int32, device="mps"), "can't be cast"),
        (lambda: torch.empty(1, device="mps").expand(3), "single memory location"),
    ],
)
def test_a_result_that_cannot_be_written(skewed, out, message):
    with pytest.raises(RuntimeError, match=message):
        torch.atan2(random(3), random(3), out=out())


def test_what_the_functor_lacks_is_not_left_to_pytorch(implement):
    implement("gelu", functor("identity", "x", "x", types=[am.float32]))
    with pytest.raises(NotImplementedError, match="does not take torch.float16"):
        torch.nn.functional.gelu(random(3).half())
    with pytest.raises(NotImplementedError, match="approximate='tanh'"):
        torch.nn.functional.gelu(random(3), approximate="tanh")


@pytest.mark.parametrize("name", ["mm", "sum", "square", "atan2", "nothing"])
def test_only_an_elementwise_operator_of_that_arity_can_be_implemented(name):
    with pytest.raises(am.OperandError, match=f"aten::{name} is no elementwise operator of 1"):
        am.torch.implement(name, am.exp)


def test_undoing_gives_pytorchs_kernel_back():
    x = random(9)
    undo = am.torch.implement(torch.ops.aten.relu, am.negative)
    assert torch.equal(x.relu(), -x) and torch.equal(x.clone().relu_(), -x)
    undo()
    assert torch.equal(x.relu(), x.clamp(min=0))
    with pytest.raises(am.OperandError, match="compared with itself"):
        am.torch.check("relu")


@pytest.fixture
def fast(mps):
    if mps.info.finds_hazards:
        pytest.skip("some of the samples have a million elements")


@pytest.mark.parametrize(
    ("name", "operator", "dtype"),
    [
        (
            "add",
            lambda: functor("axpy", "abc", "a + c * b", alpha=1, types=[am.int32]),
            torch.int32,
        ),
        ("lt", lambda: am.less, torch.float16),
        ("relu", lambda: am.relu, torch.float32),
    ],
)
def test_a_right_functor_passes_pytorchs_samples(fast, implement, name, operator, dtype):
    implement(name, operator())
    assert am.torch.check(name, [dtype]) >= 8


@pytest.mark.parametrize("body", ["atan2(x, y)", "atan(y / x)", "isinf(x) ? 0 : atan2(y, x)"])
def test_a_wrong_functor_fails_them(fast, implement, body):
    implement("atan2", functor("wrong", "yx", body, types=[am.float32], result="float"))
    with pytest.raises(AssertionError, match=r"(?s)atan2 in its plain form.*not close"):
        am.torch.check("atan2", [torch.float32])


def test_samples_that_never_reach_the_functor_are_no_pass(fast, implement):
    implement("relu", functor("single", "x", "max(x, T(0))", types=[am.float32]))
    with pytest.raises(AssertionError, match="none of PyTorch's samples .* in torch.float16"):
        am.torch.check("relu", [torch.float16])


@pytest.mark.parametrize("where", ["cpu", "mps"])
def test_a_custom_operators_gradient(where):
    def backward(gradient, a, b, alpha):
        return gradient * b * b * alpha, gradient * 2 * a * b * alpha

    operator = functor("weighted", "abc", "a * b * b * c", alpha=3)
    weighted = am.torch.custom_op(operator, "tests", backward=backward)
    operands = [x.to(where).requires_grad_() for x in (random(4, 1), random(9, 4).T)]
    compiled = torch.compile(weighted, backend="aot_eager", fullgraph=True)
    for call, options in [(weighted, {}), (weighted, {"alpha": 0.5}), (compiled, {"alpha": 2})]:
        result = call(*operands, **options)
        expected = operands[0] * operands[1] ** 2 * options.get("alpha", 3)
        torch.testing.assert_close(result, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(y.sin().sum(), operands) for y in (result, expected)),
            atol=1e-4,
            rtol=1e-4,
        )
    if where == "cpu":
        torch.library.opcheck(weighted.default, operands)


def test_a_custom_operators_mistakes():
    add = am.torch.custom_op(am.add, "tests", backward=lambda gradient, a, b: gradient)
    x = random(3).requires_grad_()
    with pytest.raises(am.OperandError, match="gave 1 gradients for 2 operands"):
        add(x, x).sum().backward()
    with pytest.raises(am.OperandError, match="are on mps:0 and cpu"):
        add(x, x.cpu())
    with pytest.raises(am.OperandError, match=r"\(3,\) and \(2,\) do not broadcast"):
        add(x, x[1:])
