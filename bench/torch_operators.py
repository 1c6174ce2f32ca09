"""The cost of calling a functor from PyTorch, against the same work in eager PyTorch.

The peer is a custom operator whose body is PyTorch's own `add`; that `add` alone is shown too.
"""

import argparse
from collections.abc import Callable
from typing import Any

import harness
import torch

import anymetal as am

SOURCE = "struct plus_functor { float operator()(float a, float b) { return a + b; } };"


@torch.library.custom_op("peer::plus", mutates_args=())
def peer(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.add(a, b)


def timer(function: Callable[..., Any], a: Any, b: Any, waits: bool) -> harness.Timer:
    """Our operator has ended when it returns, so on a GPU the others wait too."""

    def call_and_wait() -> None:
        function(a, b)
        stream.synchronize()

    stream = torch.cuda.current_stream() if waits else None
    return harness.wall_timer(call_and_wait if waits else lambda: function(a, b), 300)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    where = parser.parse_args().device
    ours = am.torch.custom_op(am.define_operator("plus", SOURCE, arity=2))
    print("| Elements | Ours, us | Custom operator | Ratio | `torch.add` | Ratio |")
    print("|--:|--:|--:|--:|--:|--:|")
    for size in (16, 4096, 1 << 18):
        a, b = torch.randn(2, size, device=where)
        harness.check("plus", ours(a, b).cpu(), (a + b).cpu(), 1e-7)
        waits = where == "cuda"
        timers = [timer(ours, a, b, False), timer(peer, a, b, waits), timer(torch.add, a, b, waits)]
        own, custom, plain = (1e6 * seconds for seconds in harness.alternate(timers))
        print(
            f"| {size} | {own:.1f} | {custom:.1f} | {own / custom:.2f} "
            f"| {plain:.1f} | {own / plain:.1f} |"
        )


if __name__ == "__main__":
    main()
