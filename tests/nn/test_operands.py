"""NumPy's arrays and lists in the place of Arrays."""

import inspect

import numpy as np
import pytest
import torch
from torch.nn import functional

import anymetal as am
from anymetal import nn
from nn.reference import assert_close, attention, normal, on, softmax, wide


def test_they_join_the_device_of_the_other_operands(device, rng):
    x, weight, bias = (rng.standard_normal(shape) for shape in [(2, 3, 9), (4, 3, 2), 4])
    expected = functional.conv1d(*map(torch.tensor, (x, weight, bias)), stride=(2,)).numpy()
    for result in (
        nn.conv1d(x, on(device, np.float32(weight)), bias.tolist(), stride=(2,)),
        nn.conv1d(on(device, np.float32(x)), bias=bias, weight=weight, stride=[2]),
    ):
        assert (result.device, result.dtype) == (device, am.float32)
        assert_close(result, expected)


def test_alone_they_go_to_the_default_device(rng):
    x = normal(rng, (1, 2, 5, 8))
    assert nn.softmax(x).device == am.zeros(1).device
    assert_close(nn.softmax(x), softmax(x))
    assert_close(nn.attention(x, x, v=x, causal=True), attention(x, x, x, True))
    np.testing.assert_array_equal(
        nn.max_pool2d(x, (2, 3)), functional.max_pool2d(torch.tensor(x), (2, 3))
    )


def test_they_meet_weights_and_tables_where_those_are(device, rng):
    x, matrix = normal(rng, (3, 32)), normal(rng, (5, 32))
    result = nn.linear(x, nn.Weights(on(device, matrix)))
    assert result.device == device
    assert_close(result, wide(x) @ wide(matrix).T)
    np.testing.assert_array_equal(nn.embedding(on(device, matrix), [4, 0]), matrix[[4, 0]])


def test_weights_are_made_of_them(rng):
    matrix = normal(rng, (5, 64))
    np.testing.assert_array_equal(nn.Weights(matrix).codes, matrix)
    w = nn.quantize(matrix, "int8")
    again = nn.Weights(
        "int8", np.asarray(w.codes), np.asarray(w.scales), biases=np.asarray(w.biases)
    )
    np.testing.assert_allclose(nn.dequantize(again), matrix, atol=0.02)


def test_a_model_is_not_copied_at_every_call(rng):
    x, matrix = am.ones((2, 32)), normal(rng, (4, 32))
    for name, call in {
        "linear: weights": lambda: nn.linear(x, matrix),
        "embedding: table": lambda: nn.embedding(matrix, am.asarray([1])),
        "mixture_of_experts: down": lambda: nn.mixture_of_experts(x, x, x, down=matrix),
    }.items():
        with pytest.raises(am.OperandError, match=f"{name} is on the host, .* once with asarray"):
            call()


def test_a_cache_refuses_them(rng):
    cache, k = nn.KVCache(1, 1, 4, 8), normal(rng, (1, 1, 2, 8), "float16")
    with pytest.raises(am.OperandError, match="KVCache.append: v is on the host, .* asarray"):
        cache.append(am.asarray(k), k)
    with pytest.raises(am.OperandError, match="KVCache.attend: q is on the host, .* asarray"):
        cache.attend(k)
    assert cache.lengths == [0]


def test_what_is_no_array_is_named():
    with pytest.raises(am.OperandError, match="conv1d: weight: a Tensor is not an Array"):
        nn.conv1d(am.ones((1, 1, 4)), torch.ones(1, 1, 2))


def test_functions_show_their_parameters():
    assert str(inspect.signature(nn.softmax)) == "(x, axis=-1)"
    for function in filter(inspect.isfunction, vars(nn).values()):
        assert inspect.signature(function).parameters
