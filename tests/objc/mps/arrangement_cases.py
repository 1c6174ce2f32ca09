"""MPSGraph's shapes, indices and reductions, against PyTorch's. test_graph.py runs these."""

import math

import pytest
import torch
import torch.nn.functional as F
from host import FLOAT32, INT32, TYPES, binary, check, constant, ints, randn, vector

ADD, SUB, MIN, MAX, SET = 0, 1, 4, 5, 6
SPACE = {"widthAxis": 2, "heightAxis": 1, "depthAxis": 0, "blockSize": 2}
MASKS = {"startMask": 4, "endMask": 2, "squeezeMask": 1}
PADDING = {"leftPadding": [0, 1, 3], "rightPadding": [0, 2, 0], "constantValue": 1.5}

# Each takes a tensor of shape (4, 6, 10).
ARRANGEMENTS = {
    "views": (
        lambda g, x: [
            g.transposeTensor(x, permutation=[2, 0, 1]),
            g.transposeTensor(x, dimension=2**64 - 1, withDimension=0),
            g.reverseTensor(x, axes=[0, -1]),
            g.squeezeTensor(g.expandDimsOfTensor(x, axes=[-1, 1]), axis=1),
            g.broadcastTensor(x, toShapeTensor=vector(g, 2, 4, 6, 10)),
            g.tileTensor(x, withMultiplier=[1, 2, 2]),
        ],
        lambda x: (
            [x.permute(2, 0, 1), x.transpose(2, 0), x.flip(0, 2), x[..., None]]
            + [x.expand(2, 4, 6, 10), x.tile(1, 2, 2)]
        ),
    ),
    "slices": (
        lambda g, x: [
            g.sliceTensor(x, dimension=2, start=-4, length=3),
            g.sliceTensor(x, starts=[3, 1, 0], ends=[0, 99, -1], strides=[-2, 2, 3]),
            g.sliceTensor(x, starts=[2, 4, 7], ends=[3, 0, 5], strides=[1, 1, 1], **MASKS),
            g.sliceTensor(
                x, startTensor=vector(g, 1, 2), sizeTensor=vector(g, 2, 3), squeezeMask=0
            ),
            *g.splitTensor(x, splitSizes=[1, 5], axis=1),
            g.sliceUpdateDataTensor(
                x,
                updateTensor=g.sliceTensor(x, dimension=0, start=0, length=2),
                starts=[2, 0, 0],
                ends=[4, 6, 10],
                strides=[1, 1, 1],
            ),
        ],
        lambda x: (
            [x[..., 6:9], x[[3, 1], 1::2, :-1:3], x[2, 4:, :5], x[1:3, 2:5]]
            + [x[:, :1], x[:, 1:], x[[0, 1, 0, 1]]]
        ),
    ),
    "joins": (
        lambda g, x: [
            g.concatTensor(
                x,
                withTensor=g.sliceTensor(x, starts=[0, 0], ends=[1, 2], strides=[1, 1]),
                dimension=1,
            ),
            g.concatTensors([x, g.reverseTensor(x)], dimension=0, interleave=True),
            g.stackTensors([x, g.reverseTensor(x)], axis=-1),
        ],
        lambda x: [
            torch.cat([x, x[:1, :2].expand(4, 2, 10)], 1),
            torch.stack([x, x.flip(0, 1, 2)], 1).flatten(0, 1),
            torch.stack([x, x.flip(0, 1, 2)], -1),
        ],
    ),
    "blocks": (
        lambda g, x: [
            g.spaceToDepth2DTensor(x, **SPACE, usePixelShuffleOrder=True),
            g.depthToSpace2DTensor(x, **SPACE, usePixelShuffleOrder=True),
            g.spaceToDepth2DTensor(x, **SPACE, usePixelShuffleOrder=False),
        ],
        lambda x: (
            [F.pixel_unshuffle(x, 2), F.pixel_shuffle(x, 2)]
            + [torch.cat([x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)])]
        ),
    ),
    "paddings": (
        lambda g, x: [g.padTensor(x, withPaddingMode=mode, **PADDING) for mode in (0, 1, 3, 5)],
        lambda x: (
            [F.pad(x, (3, 0, 1, 2), value=1.5)]
            + [F.pad(x, (3, 0, 1, 2), mode) for mode in ("reflect", "replicate", "circular")]
        ),
    ),
    "reductions": (
        lambda g, x: [
            g.reductionSumWithTensor(x, axes=None),
            g.reductionSumWithTensor(x, axes=[]),
            g.reductionProductWithTensor(x, axis=0),
            g.reductionMinimumWithTensor(x, axes=[2, 1, -1]),
            g.varianceOfTensor(x, axes=[2]),
            g.reductionArgMaximumWithTensor(x, axis=-1),
            g.reductionOrWithTensor(binary(g, "lessThan", x, constant(g, -1.5)), axis=2),
        ],
        lambda x: (
            [x.sum().view(1, 1, 1), x, x.prod(0, True), x.amin((1, 2), True)]
            + [
                x.var(2, correction=0, keepdim=True),
                x.argmax(2, True).int(),
                (x < -1.5).any(2, True),
            ]
        ),
    ),
    "orders": (
        lambda g, x: [
            g.cumulativeSumWithTensor(x, axis=2, exclusive=True, reverse=True),
            g.sortWithTensor(x, axisTensor=vector(g, 1), descending=True),
            g.argSortWithTensor(x, axis=1),
            *g.topKWithSourceTensor(x, k=3),
            g.bandPartWithTensor(x, numLower=1, numUpper=-1),
        ],
        lambda x: (
            [x.flip(2).cumsum(2).flip(2) - x, x.sort(1, True)[0], x.argsort(1).int()]
            + [x.topk(3)[0], x.topk(3)[1].int(), x.triu(-1)]
        ),
    ),
    "resizing": (
        lambda g, x: (
            [
                g.resizeTensor(
                    x, size=[9, 7], mode=1, centerResult=True, alignCorners=corners, layout=4
                )
                for corners in (False, True)
            ]
            + [
                g.resizeNearestWithTensor(
                    x,
                    sizeTensor=vector(g, 9, 4),
                    nearestRoundingMode=3,
                    centerResult=False,
                    alignCorners=False,
                    layout=4,
                )
            ]
        ),
        lambda x: (
            [
                F.interpolate(x[None], (9, 7), mode="bilinear", align_corners=corners)[0]
                for corners in (False, True)
            ]
            + [F.interpolate(x[None], (9, 4))[0]]
        ),
    ),
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_arrangements(name):
    check(*ARRANGEMENTS[name], randn(4, 6, 10))


def test_resizing_by_a_scale_and_an_offset():
    def build(g, x):
        moves = constant(g, [1.5, 2.25, 0.25, 0.625])
        return g.resizeBilinearWithTensor(
            x, sizeTensor=vector(g, 7, 13), scaleOffsetTensor=moves, layout=0
        )

    check(build, lambda x: F.interpolate(x, None, (1.5, 2.25), "bilinear"), randn(1, 2, 5, 6))


def test_gathers_give_zero_for_an_index_outside():
    def build(g, x, along, batched, points):
        return [
            g.gatherAlongAxis(1, withUpdatesTensor=x, indicesTensor=along),
            g.gatherWithUpdatesTensor(x, indicesTensor=batched, axis=1, batchDimensions=0),
            g.gatherWithUpdatesTensor(x, indicesTensor=batched, axis=2, batchDimensions=1),
            g.gatherNDWithUpdatesTensor(x, indicesTensor=points, batchDimensions=0),
        ]

    def reference(x, along, batched, points):
        return [
            F.pad(x, (0, 0, 2, 2)).gather(1, along.long() + 2),
            x[:, batched],
            torch.stack([x[i][:, batched[i]] for i in range(3)]),
            F.pad(x, (0, 0, 0, 0, 0, 2))[points[:, 0], points[:, 1]],
        ]

    check(
        build, reference, randn(3, 5, 6), ints(-2, 7, 3, 9, 6), ints(0, 5, 3, 4), ints(0, 5, 11, 2)
    )


def test_scatters_skip_an_index_outside():
    def along(g, x, updates, indices, mode):
        return g.scatterAlongAxis(
            0, withDataTensor=x, updatesTensor=updates, indicesTensor=indices, mode=mode
        )

    def reduced(x, updates, indices, how):
        return F.pad(x, (0, 0, 0, 2)).scatter_reduce(0, indices.long(), updates, how)[:5]

    inputs = [randn(5, 6), randn(9, 6), ints(0, 7, 9, 6)]
    check(lambda g, *all: along(g, *all, ADD), lambda *all: reduced(*all, "sum"), *inputs)
    check(
        lambda g, *all: [along(g, *all, mode) for mode in (MIN, MAX)],
        lambda *all: [reduced(*all, how) for how in ("amin", "amax")],
        *inputs,
        gradients=False,
    )
    check(
        lambda g, x, updates, rows: [
            g.scatterWithDataTensor(x, updatesTensor=updates, indicesTensor=rows, axis=0, mode=SET),
            g.scatterNDWithUpdatesTensor(
                updates,
                indicesTensor=g.expandDimsOfTensor(rows, axis=1),
                shape=[5, 6],
                batchDimensions=0,
                mode=SUB,
            ),
        ],
        lambda x, updates, rows: [
            x.index_copy(0, rows, updates),
            (x * 0).index_add(0, rows, -updates),
        ],
        randn(5, 6),
        randn(3, 6),
        torch.tensor([4, 0, 2]),
    )


def test_operations_without_gradients():
    def build(g, x, classes):
        codes = g.quantizeTensor(x, scale=0.01, zeroPoint=3, dataType=TYPES[torch.int8])
        nibbles = g.constantWithData(bytes([0x9F, 0x72]), shape=[1, 4], dataType=0x20000004)
        return [
            g.oneHotWithIndicesTensor(
                classes, depth=4, axis=0, dataType=INT32, onValue=5, offValue=-1
            ),
            g.coordinateAlongAxis(-2, withShape=[3, 2]),
            g.cumulativeMaximumWithTensor(x, axis=0),
            g.cumulativeProductWithTensor(x, axis=1),
            g.reinterpretCastTensor(x, toType=INT32),
            g.dequantizeTensor(codes, scale=0.01, zeroPoint=3, dataType=FLOAT32),
            g.dequantizeTensor(nibbles, scaleTensor=constant(g, [[0.5, 2.0]]), dataType=FLOAT32),
            g.constantWithScalar(-math.inf, shape=[2], dataType=INT32),
        ]

    def reference(x, classes):
        return [
            (F.one_hot(classes.long(), 4).T * 6 - 1).int(),
            torch.arange(3, dtype=torch.int32)[:, None].expand(3, 2),
            x.cummax(0)[0],
            x.cumprod(1),
            x.view(torch.int32),
            torch.fake_quantize_per_tensor_affine(x, 0.01, 3, -128, 127),
            torch.tensor([[-0.5, -3.5, 4, 14]]),
            torch.full([2], -(2**31), dtype=torch.int32),
        ]

    check(build, reference, randn(5, 7), ints(0, 4, 9), gradients=False)
