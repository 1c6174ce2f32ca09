"""The language-model kernels against a device copy, PyTorch and transformers.

python bench/nn.py --device cuda [--only prefill decoding]
"""

import argparse
import functools
import inspect
import runpy
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import HEADING, Row, Timer, alternate, check, cuda_timer, wall_timer
from operations import fastest_attention
from torch.nn import functional
from torch.nn.attention import sdpa_kernel

import anymetal as am
from anymetal import nn


class Bench:
    def __init__(self, name: str, rounds: int) -> None:
        self.device = am.Device(name)
        self.rounds = rounds
        self.on_gpu = name == "cuda"
        self.dtype = torch.float16 if self.on_gpu else torch.float32
        self.shrink = 1 if self.on_gpu else 8

    def random(self, *shape: int) -> Any:
        return torch.randn(shape, dtype=self.dtype, device=self.device.name)

    def arrays(self, *tensors: Any) -> list[am.Array]:
        return [am.asarray(host(x), device=self.device) for x in tensors]

    def time(self, ours: Callable[[], object], theirs: Callable[[], object]) -> list[float]:
        repeats = 10 if self.on_gpu else 1

        def our_timer() -> float:
            am.synchronize(self.device)
            with am.Batch(self.device):
                for _ in range(repeats):
                    ours()
            return float(am.synchronize(self.device).seconds) / repeats

        their_timer: Timer = (cuda_timer if self.on_gpu else wall_timer)(theirs, repeats)
        return alternate([our_timer, their_timer], self.rounds, 0 if self.on_gpu else 0.05)

    def against_copy(self, name: str, ours: Callable[[], object], moved: int) -> Row:
        """The peer reads and writes as many bytes in all."""
        source, target = torch.ones((2, moved // 2), dtype=torch.uint8, device=self.device.name)
        return Row(name, "copy", *self.time(ours, lambda: target.copy_(source)), moved, "GB/s")

    def rows(self) -> Iterator[Row]:
        x, weight = self.random(16384 // self.shrink, 4096), self.random(4096)
        a, b = self.arrays(x, weight)
        for name, ours, expected in [
            ("softmax", lambda: nn.softmax(a), x.float().softmax(-1)),
            (
                "RMS norm",
                lambda: nn.rms_norm(a, b, 1e-6),
                functional.rms_norm(x, [4096], weight, 1e-6),
            ),
        ]:
            check(name, ours()[-64:], host(expected[-64:]), 2e-3)
            yield self.against_copy(f"{name} {len(x)}x4096", ours, 2 * x.nbytes)

    def matvec(self) -> Iterator[Row]:
        x, matrix = self.random(1, 8192), self.random(28672 // self.shrink, 8192)
        a, dense = self.arrays(x, matrix)
        weights = nn.quantize(dense, "int4")
        expanded = np.asarray(nn.dequantize(nn.quantize(dense[-64:], "int4")))
        check("int4", nn.linear(a, weights)[:, -64:], host(x) @ expanded.T, 2e-3)
        moved = matrix.numel() // 2 + 2 * matrix.nbytes // 64
        name = f"int4 matrix-vector {len(matrix)}x8192"
        yield self.against_copy(name, lambda: nn.linear(a, weights), moved)

    def decoding(self) -> Iterator[Row]:
        length = 8192 // self.shrink
        q, (k, v) = self.random(8, 32, 1, 128), self.random(2, 8, 8, length, 128)
        arrays = self.arrays(q, k, v)
        expected = functional.scaled_dot_product_attention(q, k, v, enable_gqa=True)
        check("decoding", nn.attention(*arrays), host(expected), 3e-3)
        name = f"decoding attention 8x32x{length}x128, 8 key heads"
        yield self.against_copy(name, lambda: nn.attention(*arrays), 2 * k.nbytes)

    def latent(self) -> Iterator[Row]:
        """Decoding through a paged cache of 576 channels, whose first 512 are the values."""
        length = 8192 // self.shrink
        for heads in 16, 128:
            q, k = self.random(16, heads, 1, 576), self.random(16, 1, length, 576)
            queries, keys = self.arrays(q, k)
            cache = nn.KVCache(
                16,
                1,
                length,
                576,
                value_dim=512,
                latent=True,
                page_size=64,
                dtype=keys.dtype,
                device=self.device,
            )
            cache.append(keys)
            ours = functools.partial(cache.attend, queries)
            rows = q.transpose(1, 2)

            def products(rows: Any = rows, k: Any = k) -> Any:
                return (rows * 576**-0.5 @ k.mT).softmax(-1) @ k[..., :512]

            fused = functools.partial(
                functional.scaled_dot_product_attention, rows, k, k[..., :512]
            )
            check("latent", ours()[:, :, 0], host(fused()[:, 0]), 3e-3)
            seconds = min(
                (self.time(ours, theirs) for theirs in (products, fused)), key=lambda pair: pair[1]
            )
            yield Row(
                f"latent attention 16x{heads}x{length}x576", "PyTorch", *seconds, k.nbytes, "GB/s"
            )

    def prefill(self) -> Iterator[Row]:
        length = 4096 // self.shrink
        q, k, v = self.random(3, 4, 32, length, 128)
        arrays = self.arrays(q, k, v)

        def theirs() -> Any:
            with sdpa_kernel(fastest_attention(q)):
                return functional.scaled_dot_product_attention(q, k, v, is_causal=True)

        check("prefill", nn.attention(*arrays, True)[-1, -1], host(theirs()[-1, -1]), 3e-3)
        seconds = self.time(lambda: nn.attention(*arrays, True), theirs)
        name = f"causal attention 4x32x{length}x128"
        yield Row(
            name, "cuDNN" if q.is_cuda else "PyTorch", *seconds, 2 * q.numel() * length, "GFLOP/s"
        )

    def delta(self) -> Iterator[Row]:
        from transformers.models.qwen3_next import modeling_qwen3_next as qwen

        length = 4096 // self.shrink
        q, k, v = self.random(3, 1, length, 32, 128)
        g, beta = self.random(2, 1, length, 32)
        tensors = q, k, v, functional.logsigmoid(g.float() + 3), beta.sigmoid()
        arrays = self.arrays(*tensors)
        in_pytorch = inspect.unwrap(qwen.torch_chunk_gated_delta_rule)

        def ours() -> am.Array:
            return nn.gated_delta_rule(*arrays, normalize=True)[0]

        def theirs() -> Any:
            return in_pytorch(*tensors, use_qk_l2norm_in_kernel=True)[0]

        check("delta rule", ours()[:, -64:], host(theirs()[:, -64:]), 5e-3)
        name = f"chunked delta rule 1x{length}x32x128"
        yield Row(name, "transformers", *self.time(ours, theirs), 6 * q.numel() * 128, "GFLOP/s")

    def llama(self) -> Iterator[Row]:
        """SmolLM2-135M's shape with random weights, in float32: 32 tokens after a prompt of 16."""
        from transformers import LlamaConfig, LlamaForCausalLM

        config = LlamaConfig(
            hidden_size=576,
            intermediate_size=1536,
            num_attention_heads=9,
            num_key_value_heads=3,
            num_hidden_layers=30,
            vocab_size=49152,
            tie_word_embeddings=True,
            eos_token_id=None,
        )
        with torch.device(self.device.name):
            model = LlamaForCausalLM(config).eval()
            prompt = torch.randint(config.vocab_size, (1, 16))
        example = runpy.run_path(str(Path(__file__).parents[1] / "examples/python/generate.py"))
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            llama = example["Llama"](Path(folder), self.device, "float32", capacity=48)
        logits = llama.logits(*self.arrays(prompt[0].int()))
        check("Llama", logits, host(model(prompt).logits[:, -1]), 1e-4)
        timers = [
            wall_timer(lambda: list(llama.generate(prompt[0].tolist(), 32))),
            wall_timer(lambda: model.generate(prompt, max_new_tokens=32, do_sample=False).cpu()),
        ]
        # Rows print in units of 1e9.
        yield Row("Llama 135M", "transformers", *alternate(timers, self.rounds), 32e9, "tokens/s")


def host(tensor: Any) -> Any:
    return tensor.cpu().numpy()


def main() -> None:
    cases = ["rows", "matvec", "decoding", "latent", "prefill", "delta", "llama"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--only", nargs="+", default=cases, choices=cases)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    bench = Bench(options.device, options.rounds)
    print(HEADING)
    for case in options.only:
        for row in getattr(bench, case)():
            print(row, flush=True)


if __name__ == "__main__":
    main()
