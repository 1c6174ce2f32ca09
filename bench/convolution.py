"""Convolution and pooling of shapes that a seed draws from families, against PyTorch.

python bench/convolution.py --device cuda [--seed 1] [--count 4] [--dtype float32 [--tf32]]
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from families import Case, Draw, Family, parser_for, run
from torch.nn import functional

from anymetal import nn


def case(draw: Draw, name: str, shapes: Sequence[Sequence[int]], **options: Any) -> Case:
    sizes = " by ".join("x".join(map(str, shape)) for shape in shapes[:2])
    label = ", ".join([f"{name} of {sizes}", *(f"{k} {v}" for k, v in options.items())])
    ours, theirs = (partial(getattr(module, name), **options) for module in (nn, functional))
    return Case(label + ", bias" * (len(shapes) > 2), shapes, draw.dtype, ours, theirs)


def layer(
    draw: Draw, channels: int, outputs: int, extents: list[int], taps: int, **options: Any
) -> Case:
    """Half of the layers have a bias. A CPU gets smaller batches."""
    groups, rank = options.get("groups", 1), len(extents)
    is_transposed = options.pop("transposed", False)
    first = [channels, outputs // groups] if is_transposed else [outputs, channels // groups]
    most = (1 << 25 if draw.on_gpu else 1 << 21) / (max(channels, outputs) * math.prod(extents))
    batch = draw.between(1, min(max(most, 1), 256 if draw.on_gpu else 16))
    shapes = [[batch, channels, *extents], first + [taps] * rank] + [[outputs]] * draw.randint(0, 1)
    return case(draw, f"conv{'_transpose' * is_transposed}{rank}d", shapes, **options)


def stage(draw: Draw) -> tuple[int, list[int]]:
    """The channels and extents at some depth of an image model."""
    depth = draw.randrange(4)
    side = draw.choice([224, 224, 256, 288, 384]) // 4 >> depth
    return draw.choice([48, 64, 64, 96]) << depth, [side, side]


def dense(draw: Draw) -> Case:
    channels, extents = stage(draw)
    return layer(draw, channels, channels, extents, 3, padding=1)


def pointwise(draw: Draw) -> Case:
    channels, extents = stage(draw)
    widths = draw.sample([channels, 4 * channels], 2)
    return layer(draw, widths[0], widths[1], extents, 1)


def strided(draw: Draw) -> Case:
    channels, extents = stage(draw)
    taps = draw.choice([1, 2, 3, 3])
    doubled = [2 * extent for extent in extents]
    return layer(draw, channels // 2, channels, doubled, taps, stride=2, padding=taps // 3)


def stems(draw: Draw) -> Case:
    taps, stride, outputs = draw.choice([(7, 2, 64), (3, 2, 32), (3, 1, 64), (16, 16, 768)])
    extents = [draw.choice([224, 256, 320])] * 2
    padding = taps // 2 * (taps % 2)
    return layer(draw, 3, outputs, extents, taps, stride=stride, padding=padding)


def ragged(draw: Draw) -> Case:
    taps, dilation = draw.choice([3, 3, 5]), draw.choice([1, 1, 2, 4])
    extents = [draw.between(20, 130) for _ in range(2)]
    padding = draw.choice([0, taps // 2 * dilation])
    widths = [draw.between(10, 200) for _ in range(2)]
    return layer(draw, widths[0], widths[1], extents, taps, padding=padding, dilation=dilation)


def grouped(draw: Draw) -> Case:
    """Depthwise, or in 32 groups."""
    channels, extents = stage(draw)
    taps, stride = draw.choice([(3, 1), (3, 1), (3, 2), (5, 1), (7, 1)])
    channels *= 2
    groups = draw.choice([channels, 32]) if taps == 3 else channels
    options = {"stride": stride, "padding": taps // 2, "groups": groups}
    return layer(draw, channels, channels, extents, taps, **options)


def sequences(draw: Draw) -> Case:
    taps, stride, dilation = draw.choice([(3, 1, 1), (3, 2, 1), (7, 1, 3), (11, 1, 1), (10, 5, 1)])
    widths = [draw.between(32, 512, 16) for _ in range(2)]
    options = {"stride": stride, "padding": taps // 2 * dilation, "dilation": dilation}
    return layer(draw, widths[0], widths[1], [draw.between(300, 6000)], taps, **options)


def volumes(draw: Draw) -> Case:
    widths = [draw.between(16, 128 if draw.on_gpu else 64, 16) for _ in range(2)]
    extents = [draw.between(8, 24), *[draw.between(16, 64 if draw.on_gpu else 32)] * 2]
    return layer(draw, widths[0], widths[1], extents, 3, padding=1)


def transposed(draw: Draw) -> Case:
    channels, extents = stage(draw)
    taps = draw.choice([2, 3, 4, 4])
    options = {"stride": 2, "padding": int(taps > 2), "output_padding": taps % 2}
    return layer(draw, channels, channels // 2, extents, taps, transposed=True, **options)


def pooling(draw: Draw) -> Case:
    channels, extents = stage(draw)
    shape = [draw.between(1, 64 if draw.on_gpu else 4), channels, *(2 * n for n in extents)]
    choices: list[tuple[str, dict[str, Any]]] = [
        ("max_pool2d", {"kernel_size": 2}),
        ("max_pool2d", {"kernel_size": 3, "stride": 2, "padding": 1}),
        ("avg_pool2d", {"kernel_size": 2}),
        ("avg_pool2d", {"kernel_size": 3, "stride": 1, "padding": 1}),
        ("adaptive_avg_pool2d", {"output_size": 1}),
        ("adaptive_avg_pool2d", {"output_size": 6}),
    ]
    name, options = draw.choice(choices)
    return case(draw, name, [shape], **options)


CONVOLUTIONS = [dense, pointwise, strided, stems, ragged, grouped, sequences, volumes, transposed]
FAMILIES: dict[str, Family] = {family.__name__: family for family in [*CONVOLUTIONS, pooling]}


def main() -> None:
    parser = parser_for(__doc__, FAMILIES)
    parser.set_defaults(only=[family.__name__ for family in CONVOLUTIONS])
    parser.add_argument(
        "--dtype",
        choices=["float16", "bfloat16", "float32"],
        help="by default float16 on cuda, and float32 on cpu",
    )
    parser.add_argument(
        "--tf32", action="store_true", help="let cuDNN round float32 operands to 11 bits"
    )
    parser.add_argument(
        "--no-search", action="store_true", help="take cuDNN's first choice, without timing others"
    )
    options = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = options.tf32
    torch.backends.cudnn.benchmark = not options.no_search
    run(FAMILIES, options, options.dtype or ("float16" if options.device == "cuda" else "float32"))


if __name__ == "__main__":
    main()
