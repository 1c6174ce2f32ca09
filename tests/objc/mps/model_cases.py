"""Whole models through MPSGraph. test_graph.py runs these."""

import pytest
import torch
import torch.nn.functional as F
from host import (
    TYPES,
    bytes_of,
    check,
    constant,
    described,
    named,
    placeholder,
    randn,
    run,
    shape_of,
    times,
)

NHWC, HWIO, SAME, VALID, MEAN = 1, 3, 2, 1, 2


def plus(g, a, b):
    return g.additionWithPrimaryTensor(a, secondaryTensor=b)


def two_layers(g, x, w1, b1, w2, b2):
    return plus(g, times(g, g.reLUWithTensor(plus(g, times(g, x, w1), b1)), w2), b2)


def torch_two_layers(x, w1, b1, w2, b2):
    return torch.relu(x @ w1 + b1) @ w2 + b2


def weights():
    return [randn(37, 50) / 6, randn(50), randn(50, 11) / 7, randn(11)]


def test_a_two_layer_network_and_its_gradients():
    check(
        lambda g, *all: g.softMaxWithTensor(two_layers(g, *all), axis=-1),
        lambda *all: torch_two_layers(*all).softmax(-1),
        randn(19, 37),
        *weights(),
    )


def test_training_follows_pytorchs_with_batches_of_any_size():
    g, first = named("MPSGraph").new(), weights()
    x, labels = (g.placeholderWithShape([-1, width]) for width in (37, 11))
    variables = [
        g.variableWithData(bytes_of(w), shape=tuple(w.shape), dataType=TYPES[w.dtype])
        for w in first
    ]
    logits = two_layers(g, x, *variables)
    assert shape_of(logits) == (-1, 11)
    loss = g.softMaxCrossEntropyWithSourceTensor(
        logits, labelsTensor=labels, axis=-1, reductionType=MEAN
    )
    gradients = g.gradientForPrimaryTensor(loss, withTensors=variables)
    updates = [
        g.assignVariable(
            w,
            withValueOfTensor=g.stochasticGradientDescentWithLearningRateTensor(
                constant(g, 0.1), valuesTensor=w, gradientTensor=gradients.objectForKey(w)
            ),
        )
        for w in variables
    ]
    theirs = [w.requires_grad_() for w in first]
    optimiser = torch.optim.SGD(theirs, lr=0.1)
    for size in (19, 8, 19):
        batch, classes = randn(size, 37), torch.randint(11, (size,))
        (ours,) = run(g, {x: batch, labels: F.one_hot(classes, 11).float()}, [loss], updates)
        expected = F.cross_entropy(torch_two_layers(batch, *theirs), classes)
        optimiser.zero_grad()
        expected.backward()
        optimiser.step()
        torch.testing.assert_close(ours.squeeze(), expected.detach())
    torch.testing.assert_close(run(g, {}, variables), [w.detach() for w in theirs])


@pytest.mark.parametrize(
    ("dtype", "is_fused"), [(torch.float32, True), (torch.float32, False), (torch.float16, True)]
)
def test_an_attention_block(dtype, is_fused):
    batch, length, heads, dim = 2, 13, 3, 16
    width = heads * dim
    mask = torch.full((length, length), -torch.inf).triu(1).to(dtype)

    def block(g, x, gamma, beta, qkv, out):
        mean = g.meanOfTensor(x, axes=[-1])
        variance = g.varianceOfTensor(x, meanTensor=mean, axes=[-1])
        normal = g.normalizationWithTensor(
            x,
            meanTensor=mean,
            varianceTensor=variance,
            gammaTensor=gamma,
            betaTensor=beta,
            epsilon=1e-5,
        )
        q, k, v = (
            g.transposeTensor(
                g.reshapeTensor(part, withShape=[batch, length, heads, dim]),
                dimension=1,
                withDimension=2,
            )
            for part in g.splitTensor(times(g, normal, qkv), numSplits=3, axis=2)
        )
        if is_fused:
            seen = g.scaledDotProductAttentionWithQueryTensor(
                q, keyTensor=k, valueTensor=v, maskTensor=constant(g, mask), scale=0.25
            )
        else:
            scores = times(g, q, g.transposeTensor(k, permutation=[0, 1, 3, 2]))
            scores = g.multiplicationWithPrimaryTensor(scores, secondaryTensor=constant(g, 0.25))
            seen = times(g, g.softMaxWithTensor(plus(g, scores, constant(g, mask)), axis=-1), v)
        seen = g.transposeTensor(seen, dimension=1, withDimension=2)
        return plus(g, x, times(g, g.reshapeTensor(seen, withShape=[batch, length, -1]), out))

    def reference(*inputs):
        x, gamma, beta, qkv, out = (each.float() for each in inputs)
        parts = (F.layer_norm(x, [width], gamma, beta) @ qkv).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (heads, dim)).transpose(1, 2) for part in parts)
        seen = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return (x + seen.transpose(1, 2).flatten(2) @ out).to(dtype)

    inputs = [randn(batch, length, width), randn(width), randn(width)]
    inputs += [randn(width, 3 * width) / 7, randn(width, width) / 7]
    is_float = dtype == torch.float32
    inputs = [each.to(dtype) for each in inputs]
    check(block, reference, *inputs, gradients=is_float, tolerance=2e-5 if is_float else 4e-3)


def test_a_convolutional_network_with_its_channels_last():
    def network(g, x, w, dense):
        same = described("Convolution2DOp", paddingStyle=SAME, dataLayout=NHWC, weightsLayout=HWIO)
        pool = named("MPSGraphPooling2DOpDescriptor").descriptorWithKernelWidth(
            2, kernelHeight=2, strideInX=2, strideInY=2, paddingStyle=VALID, dataLayout=NHWC
        )
        y = g.reLUWithTensor(g.convolution2DWithSourceTensor(x, weightsTensor=w, descriptor=same))
        y = g.maxPooling2DWithSourceTensor(y, descriptor=pool)
        return times(g, g.flatten2DTensor(y, axis=1), dense)

    def reference(x, w, dense):
        y = F.conv2d(x.permute(0, 3, 1, 2), w.permute(3, 2, 0, 1), padding=(1, 2))
        return F.max_pool2d(y.relu(), 2).permute(0, 2, 3, 1).flatten(1) @ dense

    check(network, reference, randn(2, 9, 7, 3), randn(3, 5, 3, 4), randn(48, 10))


def test_shapes_are_computed_for_each_run():
    g = named("MPSGraph").new()
    x = g.placeholderWithShape([-1, -1, 6])
    shape = g.shapeOfTensor(x)
    rows = g.reductionProductWithTensor(
        g.sliceTensor(shape, dimension=0, start=0, length=2), axis=0
    )
    rest = constant(g, torch.tensor([2, 3], dtype=torch.int32))
    y = g.reshapeTensor(x, withShapeTensor=g.concatTensor(rows, withTensor=rest, dimension=0))
    unranked = g.placeholderWithShape(None)
    test = g.lessThanWithPrimaryTensor(y, secondaryTensor=unranked)
    assert (shape_of(y), shape_of(test), test.dataType()) == ((-1, 2, 3), None, TYPES[torch.bool])
    for feed, other in [(randn(2, 5, 6), randn(3)), (randn(1, 3, 6), randn(3, 1, 1))]:
        ours = run(g, {x: feed, unranked: other}, [test, shape])
        assert torch.equal(ours[0], feed.view(-1, 2, 3) < other)
        assert ours[1].tolist() == list(feed.shape)


def test_a_state_continues_its_stream_of_random_numbers():
    g = named("MPSGraph").new()
    (state,) = run(g, {}, [g.randomPhiloxStateTensorWithSeed(7)])
    fed = placeholder(g, state)
    part, whole = (list(g.randomUniformTensorWithShape([n], stateTensor=fed)) for n in (50, 100))
    first, after, both, _ = run(g, {fed: state}, part + whole)
    second, _ = run(g, {fed: after}, part)
    assert torch.equal(torch.cat([first, second]), both)
    assert len(both.unique()) == 100
