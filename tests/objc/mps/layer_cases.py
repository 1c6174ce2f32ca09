"""MPSGraph's layers, transforms and random numbers, against PyTorch's. test_graph.py runs these."""

import math

import pytest
import torch
import torch.nn.functional as F
from host import FLOAT32, INT32, check, constant, described, named, randn, run, times, vector


def test_gradients_that_programs_ask_for_by_name():
    def build(g, dy, x, gamma):
        mean, variance = g.meanOfTensor(x, axes=[0]), g.varianceOfTensor(x, axes=[0])
        of = {"sourceTensor": x, "meanTensor": mean, "varianceTensor": variance}
        over = {"reductionAxes": [0], "epsilon": 1e-5}
        unused = {"gammaGradientTensor": None, "betaGradientTensor": None}
        return [
            g.reLUGradientWithIncomingGradient(dy, sourceTensor=x),
            g.sigmoidGradientWithIncomingGradient(dy, sourceTensor=x),
            g.softMaxGradientWithIncomingGradient(dy, sourceTensor=x, axis=0),
            g.normalizationGradientWithIncomingGradientTensor(
                dy, **of, gammaTensor=gamma, **unused, **over
            ),
            g.normalizationGammaGradientWithIncomingGradientTensor(dy, **of, **over),
            g.normalizationBetaGradientWithIncomingGradientTensor(
                dy, sourceTensor=x, reductionAxes=[0]
            ),
        ]

    def reference(dy, x, gamma):
        def normalised(x, gamma, beta):
            return F.batch_norm(x, None, None, gamma[0], beta[0], training=True)

        simple = [torch.relu, torch.sigmoid, lambda x: x.softmax(0)]
        found = [torch.func.vjp(f, x)[1](dy)[0] for f in simple]
        return found + list(torch.func.vjp(normalised, x, gamma, gamma * 0)[1](dy))

    check(build, reference, randn(9, 5), randn(9, 5), randn(1, 5), gradients=False)


def test_products_broadcast_and_matrices_invert():
    check(
        lambda g, a, b, v: [times(g, a, b), times(g, a, v), g.inverseOfTensor(b)],
        lambda a, b, v: [a @ b, a @ v, b.inverse()],
        randn(2, 1, 9, 8),
        randn(3, 8, 8) + 6 * torch.eye(8),
        randn(8),
    )


def test_adam_takes_pytorchs_first_step():
    def build(g, x, gradient):
        zero = g.constantWithScalar(0, shape=[9], dataType=FLOAT32)
        numbers = {
            "beta1": 0.9,
            "beta2": 0.99,
            "epsilon": 0.0,
            "beta1Power": 0.9,
            "beta2Power": 0.99,
        }
        return g.adamWithLearningRateTensor(
            constant(g, 0.1),
            **{f"{name}Tensor": constant(g, value) for name, value in numbers.items()},
            valuesTensor=x,
            momentumTensor=zero,
            velocityTensor=zero,
            maximumVelocityTensor=None,
            gradientTensor=gradient,
        )

    def reference(x, gradient):
        x = x.clone()
        x.grad, optimiser = gradient, torch.optim.Adam([x], 0.1, (0.9, 0.99), 0)
        optimiser.step()
        return [x, optimiser.state[x]["exp_avg"], optimiser.state[x]["exp_avg_sq"]]

    check(build, reference, randn(9), randn(9), gradients=False)


@pytest.mark.parametrize(("inverse", "scaling"), [(False, 0), (True, 1), (True, 2), (False, 1)])
def test_fourier_transforms(inverse, scaling):
    def build(g, re, im):
        how = described("FFT", inverse=inverse, scalingMode=scaling, roundToOddHermitean=True)
        z = g.complexTensorWithRealTensor(re, imaginaryTensor=im)
        half = g.realToHermiteanFFTWithTensor(re, axes=[0, 1], descriptor=how)
        whole = g.fastFourierTransformWithTensor(z, axes=[1], descriptor=how)
        back = g.HermiteanToRealFFTWithTensor(half, axesTensor=vector(g, 0, 1), descriptor=how)
        return [g.imaginaryPartOfTensor(g.conjugateWithTensor(whole)), half, back]

    def reference(re, im):
        def transform(x, *axes):
            y = (
                torch.fft.ifftn(x, dim=axes, norm="forward")
                if inverse
                else torch.fft.fftn(x, dim=axes)
            )
            return y / math.prod(x.shape[axis] for axis in axes) ** [0, 1, 0.5][scaling]

        spectrum = transform(re, 0, 1)
        return [-transform(re + 1j * im, 1).imag, spectrum[:, :5], transform(spectrum, 0, 1).real]

    check(build, reference, randn(6, 9), randn(6, 9), gradients=False)


WINDOW = {"strideInX": 2, "dilationRateInY": 2, "paddingLeft": 1, "paddingBottom": 2}


def windowed(x, w, groups):
    return F.conv2d(F.pad(x, (1, 0, 0, 2)), w, None, (1, 2), 0, (2, 1), groups)


def test_convolutions():
    def build(g, x, w, depthwise):
        grouped = described("Convolution2DOp", groups=2, **WINDOW)
        y = g.convolution2DWithSourceTensor(x, weightsTensor=w, descriptor=grouped)
        lists = {
            "strides": [1, 1, 2],
            "dilationRates": [1, 2, 1],
            "paddingValues": [0, 0, 0, 2, 1, 0],
        }
        return [
            g.convolutionTranspose2DWithSourceTensor(
                y, weightsTensor=w, outputShape=[2, 4, 7, 8], descriptor=grouped
            ),
            g.depthwiseConvolution2DWithSourceTensor(
                x,
                weightsTensor=depthwise,
                descriptor=described("DepthwiseConvolution2DOp", **WINDOW),
            ),
            g.depthwiseConvolution3DWithSourceTensor(
                x,
                weightsTensor=g.sliceTensor(depthwise, dimension=0, start=0, length=1),
                descriptor=described("DepthwiseConvolution3DOp", channelDimensionIndex=-3, **lists),
            ),
        ]

    def reference(x, w, depthwise):
        y, transposed = torch.func.vjp(lambda x: windowed(x, w, 2), x)
        by_channel = depthwise.transpose(0, 1)
        return [
            transposed(y)[0],
            windowed(x, by_channel.reshape(8, 1, 3, 2), 4),
            windowed(x, by_channel[:, :1], 4),
        ]

    check(build, reference, randn(2, 4, 7, 8), randn(6, 2, 3, 2), randn(2, 4, 3, 2))
    check(
        lambda g, x, w: g.convolution3DWithSourceTensor(
            x, weightsTensor=w, descriptor=described("Convolution3DOp", strideInZ=2)
        ),
        lambda x, w: F.conv3d(x.movedim(4, 1), w.permute(4, 3, 0, 1, 2), stride=(2, 1, 1)).movedim(
            1, 4
        ),
        randn(1, 5, 4, 6, 2),
        randn(2, 3, 2, 2, 3),
        gradients=False,
    )


def test_poolings_and_their_named_gradients():
    sizes = {"kernelWidth": 3, "kernelHeight": 2, "strideInX": 2, "strideInY": 2, "ceilMode": True}
    how = described("Pooling2DOp", paddingLeft=1, paddingRight=1, returnIndicesMode=2, **sizes)

    def build(g, x, dy):
        maxima, places = g.maxPooling2DReturnIndicesWithSourceTensor(x, descriptor=how)
        return [
            maxima,
            places,
            g.avgPooling2DWithSourceTensor(x, descriptor=how),
            g.maxPooling2DGradientWithGradientTensor(dy, sourceTensor=x, descriptor=how),
            g.maxPooling2DGradientWithGradientTensor(
                dy, indicesTensor=places, outputShape=[2, 3, 7, 8], descriptor=how
            ),
            g.avgPooling2DGradientWithGradientTensor(dy, sourceTensor=x, descriptor=how),
        ]

    def reference(x, dy):
        window = {"kernel_size": (2, 3), "stride": 2, "padding": (0, 1), "ceil_mode": True}
        x = x.clone().requires_grad_()
        maxima, places = F.max_pool2d(x, return_indices=True, **window)
        means = F.avg_pool2d(x, count_include_pad=False, **window)
        of_max, of_mean = (torch.autograd.grad(y, x, dy)[0] for y in (maxima, means))
        return [maxima, places.int(), means, of_max, of_max, of_mean]

    check(build, reference, randn(2, 3, 7, 8), randn(2, 3, 4, 5), gradients=False)


def test_random_numbers_have_their_distributions():
    def drawn(g, distribution, dtype=FLOAT32, **properties):
        form = named("MPSGraphRandomOpDescriptor").descriptorWithDistribution(
            distribution, dataType=dtype
        )
        for name, value in properties.items():
            form.send(f"set{name}", value)
        return g.randomTensorWithShape([20000], descriptor=form, seed=3)

    g = named("MPSGraph").new()
    targets = [
        drawn(g, 1, Mean=2, StandardDeviation=3),
        drawn(g, 2),
        drawn(g, 0, INT32, MaxInteger=5),
    ]
    normal, truncated, dice = run(g, {}, targets)
    assert (normal.mean(), normal.std()) == (pytest.approx(2, abs=0.1), pytest.approx(3, abs=0.1))
    assert (truncated.abs().max(), truncated.std()) == pytest.approx((1.995, 0.88), abs=0.02)
    assert dice.bincount().tolist() == pytest.approx([20000 / 6] * 6, rel=0.1)
    assert not torch.equal(run(g, {}, targets[:1])[0], normal)
