"""Generates text with a Llama-style model, wholly on anymetal's kernels.

python generate.py "The capital of France is" --model HuggingFaceTB/SmolLM2-135M

Needs huggingface_hub, safetensors and tokenizers before 1.0.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (lets NumPy hold bfloat16)
import numpy as np
from safetensors.numpy import load_file

import anymetal as am
from anymetal import nn

REQUIRED = {"model_type": "llama", "hidden_act": "silu", "attention_bias": False, "mlp_bias": False}


@dataclass
class Layer:
    attention_norm: am.Array
    qkv: nn.Weights
    output: nn.Weights
    mlp_norm: am.Array
    gate_up: nn.Weights
    down: nn.Weights
    cache: nn.KVCache


class Llama:
    def __init__(
        self, folder: Path, device: am.Device, dtype: str, capacity: int, quantize: Any = None
    ) -> None:
        config = json.loads((folder / "config.json").read_text())
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        found = config | {"rope_type": rope.get("rope_type", rope.get("type", "default"))}
        for key, value in (REQUIRED | {"rope_type": "default"}).items():
            if found.get(key, value) != value:
                raise ValueError(f"{key} is {found[key]!r}, and this example needs {value!r}")
        self.device = device
        self.heads = config["num_attention_heads"]
        self.kv_heads = config.get("num_key_value_heads") or self.heads
        self.dim = config.get("head_dim") or config["hidden_size"] // self.heads
        self.eps = config["rms_norm_eps"]
        self.base = rope.get("rope_theta", config.get("rope_theta", 10000.0))
        self.stop_tokens = set(np.atleast_1d(config.get("eos_token_id", [])).tolist())

        tensors = {}
        for path in folder.glob("*.safetensors"):
            tensors.update(load_file(path))
        if not tensors:
            raise ValueError(f"{folder} has no .safetensors file")

        def load(*names: str) -> am.Array:
            stacked = np.concatenate([tensors.pop(f"{name}.weight") for name in names])
            return am.asarray(stacked.astype(dtype), device=device)

        def matrix(*names: str) -> nn.Weights:
            return nn.quantize(load(*names), quantize) if quantize else nn.Weights(load(*names))

        self.embedding = load("model.embed_tokens")
        self.norm = load("model.norm")
        self.head = load("lm_head") if "lm_head.weight" in tensors else self.embedding
        self.layers = [
            Layer(
                load(f"{at}.input_layernorm"),
                matrix(*(f"{at}.self_attn.{part}_proj" for part in "qkv")),
                matrix(f"{at}.self_attn.o_proj"),
                load(f"{at}.post_attention_layernorm"),
                matrix(f"{at}.mlp.gate_proj", f"{at}.mlp.up_proj"),
                matrix(f"{at}.mlp.down_proj"),
                nn.KVCache(
                    1, self.kv_heads, capacity, self.dim, dtype=self.norm.dtype, device=device
                ),
            )
            for at in (f"model.layers.{i}" for i in range(config["num_hidden_layers"]))
        ]

    def logits(self, tokens: am.Array) -> am.Array:
        """Adds the tokens to the sequence, and gives the logits of the next one."""
        length = tokens.shape[0]
        position = self.layers[0].cache.lengths[0]
        turned = self.heads + self.kv_heads
        x = nn.embedding(self.embedding, tokens)
        for layer in self.layers:
            qkv = nn.linear(nn.rms_norm(x, layer.attention_norm, self.eps), layer.qkv)
            qkv = am.permute_dims(am.reshape(qkv, (1, length, -1, self.dim)), (0, 2, 1, 3))
            qk = nn.rope(qkv[:, :turned], position, base=self.base)
            layer.cache.append(qk[:, self.heads :], qkv[:, turned:])
            heads = layer.cache.attend(qk[:, : self.heads], causal=True)
            heads = am.reshape(am.permute_dims(heads, (0, 2, 1, 3)), (length, -1))
            x = nn.linear(heads, layer.output, add=x)
            inner = nn.gated(nn.linear(nn.rms_norm(x, layer.mlp_norm, self.eps), layer.gate_up))
            x = nn.linear(inner, layer.down, add=x)
        return nn.linear(nn.rms_norm(x[-1:], self.norm, self.eps), self.head)

    def generate(
        self, prompt: Sequence[int], count: int, temperature: float = 0, seed: int = 0
    ) -> Iterator[int]:
        """Starts a new sequence. Each token takes one command buffer and one wait."""
        for layer in self.layers:
            layer.cache.truncate()
        tokens = am.asarray(np.array(prompt, dtype=np.int32), device=self.device)
        for step in range(count):
            with am.Batch(self.device):
                logits = self.logits(tokens)
                tokens = nn.sample(logits, temperature, seed=seed * 2**32 + step)
                token = int(np.asarray(tokens)[0])
            yield token


def main() -> None:
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prompt")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="hub name or folder")
    parser.add_argument("--device")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])
    parser.add_argument("--quantize", choices=["int4", "int8", "fp8", "mxfp4"])
    parser.add_argument("--tokens", type=int, default=64)
    parser.add_argument("--temperature", type=float, default=0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not options.prompt or options.tokens < 1 or not 0 <= options.seed < 2**32:
        parser.error("give a prompt, at least one token, and a seed from 0 to 2^32 - 1")

    folder = Path(options.model)
    if not folder.is_dir():
        folder = Path(snapshot_download(options.model, allow_patterns=["*.json", "*.safetensors"]))
    tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8"))
    prompt = tokenizer.encode(options.prompt).ids
    device = am.Device(options.device) if options.device else am.Device()
    model = Llama(folder, device, options.dtype, len(prompt) + options.tokens, options.quantize)

    tokens, times = [], []
    for token in model.generate(prompt, options.tokens, options.temperature, options.seed):
        if token in model.stop_tokens:
            break
        tokens.append(token)
        times.append(time.perf_counter())
    print(tokenizer.decode(prompt + tokens))
    if len(times) > 1:
        rate = 1 / np.median(np.diff(times))
        print(f"{rate:.1f} tokens a second on {device.name}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (am.Error, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
