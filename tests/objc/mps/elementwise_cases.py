"""MPSGraph's elementwise operations, against PyTorch's. test_graph.py runs these."""

import pytest
import torch
import torch.nn.functional as F
from host import TYPES, binary, check, constant, ints, randn


def check_together(functions, send, *inputs, **options):
    """A weighted sum of the functions, which is one kernel where each alone would be one too."""

    def build(g, *tensors):
        total = None
        for weight, name in enumerate(functions, 2):
            term = g.castTensor(send(g, name, *tensors), toType=TYPES[inputs[0].dtype])
            factor = g.constantWithScalar(weight, dataType=TYPES[inputs[0].dtype])
            term = g.multiplicationWithPrimaryTensor(term, secondaryTensor=factor)
            total = g.additionWithPrimaryTensor(total, secondaryTensor=term) if total else term
        return total

    def reference(*xs):
        return sum(
            f(*xs).to(xs[0].dtype) * weight for weight, f in enumerate(functions.values(), 2)
        )

    check(build, reference, *inputs, **options)


def unary(g, name, x):
    return g.send(f"{name}WithTensor", x)


def torch_functions(names):
    """ "a b:c" is MPSGraph's a and b, which are PyTorch's a and c."""
    pairs = (word.split(":") for word in names.split())
    return {pair[0]: getattr(torch, pair[-1]) for pair in pairs}


@pytest.mark.parametrize(
    "functions",
    [
        torch_functions("sin cos tan sinh cosh tanh asin acos atan asinh atanh erf sigmoid"),
        torch_functions(
            "exponent:exp exponentBase2:exp2 logarithm:log logarithmBase2:log2 square reciprocal"
            " logarithmBase10:log10 squareRoot:sqrt reciprocalSquareRoot:rsqrt"
            " reverseSquareRoot:rsqrt"
        )
        | {"exponentBase10": lambda x: 10**x},
    ],
)
def test_smooth_functions(functions):
    check_together(functions, unary, torch.rand(7, 9) * 0.8 + 0.1)


def test_steps_signs_and_tests():
    functions = torch_functions(
        "identity:clone negative absolute:abs absoluteSquare:square sign ceil floor truncate:trunc"
        " rint:round reLU:relu signbit not:logical_not"
    ) | {"round": lambda x: x.sign() * (x.abs() + 0.5).floor()}
    check_together(functions, unary, torch.cat([randn(40) * 3, torch.arange(-6, 7) / 2]))
    special = torch.tensor([1.5, torch.inf, -torch.inf, torch.nan])
    tests = torch_functions("isNaN:isnan isInfinite:isinf isFinite:isfinite")
    check_together(tests, unary, special, gradients=False)
    check(lambda g, x: unary(g, "acosh", x), torch.acosh, torch.rand(9) + 1.5)


def test_functions_of_two_broadcast():
    functions = torch_functions(
        "addition:add subtraction:sub multiplication:mul division:div divisionNoNaN:div power:pow"
        " atan2 minimum maximum modulo:fmod floorModulo:remainder"
    )
    check_together(functions, binary, torch.rand(5, 1, 7) + 0.5, randn(3, 1))


def test_nan_is_skipped_unless_it_is_asked_for():
    x, y = torch.tensor([1, torch.nan, 3, 5]), torch.tensor([2, 2, torch.nan, 0])
    names = ["maximum", "minimum", "maximumWithNaNPropagation", "divisionNoNaN"]
    check(
        lambda g, x, y: (
            [binary(g, name, x, y) for name in names]
            + [
                g.send(f"reduction{name}WithTensor", x, axis=0)
                for name in ("Maximum", "MinimumPropagateNaN")
            ]
        ),
        lambda x, y: (
            [x.fmax(y), x.fmin(y), x.maximum(y), (x / y).where(y != 0, 0)]
            + [torch.tensor([5.0]), torch.tensor([torch.nan])]
        ),
        x,
        y,
        gradients=False,
    )


def test_integers_and_logic():
    x, y = ints(-9, 10, 90), ints(1, 6, 90) * (ints(0, 2, 90) * 2 - 1)
    functions = torch_functions(
        "modulo:fmod floorModulo:remainder bitwiseAND:bitwise_and bitwiseOR:bitwise_or equal:eq"
        " bitwiseXOR:bitwise_xor notEqual:ne lessThan:lt lessThanOrEqualTo:le greaterThan:gt"
        " greaterThanOrEqualTo:ge"
    ) | {"division": lambda x, y: x.div(y, rounding_mode="trunc")}
    check_together(functions, binary, x, y, gradients=False)
    logic = {
        f"logical{name.upper()}": getattr(torch, f"logical_{name}") for name in ("and", "or", "xor")
    }
    for name, other in [("NAND", "AND"), ("NOR", "OR"), ("XNOR", "XOR")]:
        logic[f"logical{name}"] = lambda x, y, f=logic[f"logical{other}"]: ~f(x, y)
    logic |= torch_functions(
        "bitwiseLeftShift:bitwise_left_shift bitwiseRightShift:bitwise_right_shift"
    )
    check_together(logic, binary, ints(-2, 3, 90), ints(0, 3, 90), gradients=False)
    bits = {"bitwiseNOT": torch.bitwise_not}
    bits["bitwisePopulationCount"] = lambda x: sum((x >> i) & 1 for i in range(32))
    check_together(bits, unary, ints(-(2**20), 2**20, 30), gradients=False)


def test_choices():
    def build(g, x, low, high):
        clamped = g.clampWithTensor(x, minValueTensor=low, maxValueTensor=high)
        return g.selectWithPredicateTensor(
            binary(g, "lessThan", x, constant(g, 0.8)),
            truePredicateTensor=g.leakyReLUWithTensor(clamped, alpha=0.1),
            falsePredicateTensor=g.leakyReLUWithTensor(unary(g, "negative", x), alphaTensor=low),
        )

    check(
        build,
        lambda x, low, high: torch.where(x < 0.8, F.leaky_relu(x.clamp(low, high), 0.1), -x * low),
        randn(6, 11),
        -torch.rand(11),
        torch.rand(6, 1),
    )
