"""Whole layers and the text generator against transformers, with seeded random weights."""

import runpy
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM, Qwen3NextConfig
from transformers.models.qwen3_next import modeling_qwen3_next as qwen

import anymetal as am
from anymetal import nn
from nn.reference import assert_close, normal, on, wide

ROOT = Path(__file__).parents[2]
Llama = runpy.run_path(str(ROOT / "examples/python/generate.py"))["Llama"]

QWEN = Qwen3NextConfig(
    hidden_size=64,
    num_hidden_layers=1,
    linear_num_key_heads=2,
    linear_num_value_heads=4,
    linear_key_head_dim=32,
    linear_value_head_dim=16,
    num_experts=5,
    num_experts_per_tok=2,
    moe_intermediate_size=24,
    shared_expert_intermediate_size=40,
)


def randomize(module, rng, scale):
    """Gives the module random parameters, and returns them by name."""
    for name, parameter in module.requires_grad_(False).named_parameters():
        values = normal(rng, parameter.shape, scale=scale) + ("norm" in name)
        parameter.copy_(torch.from_numpy(values))
    return {name: parameter.numpy() for name, parameter in module.named_parameters()}


def test_qwen3_next_delta_layer(device, rng):
    layer = qwen.Qwen3NextGatedDeltaNet(QWEN, 0)
    weights = randomize(layer, rng, 0.2)
    x = normal(rng, (2, 39, 64))
    expected = layer(torch.from_numpy(x)).numpy()

    def project(x, name):
        return np.asarray(nn.linear(*on(device, x, weights[f"{name}.weight"])))

    taps, gain = on(device, weights["conv1d.weight"][:, 0], weights["norm.weight"])
    recent = state = None
    for start, stop in (0, 37), (37, 38), (38, 39):
        heads, flat = (2, stop - start, 4, -1), (2, stop - start, -1)
        qkvz, ba = (project(x[:, start:stop], name) for name in ("in_proj_qkvz", "in_proj_ba"))
        *qkv, z = np.split(qkvz.reshape(*flat[:2], 2, -1), 4, axis=3)
        b, a = (part.reshape(flat) for part in np.split(ba.reshape(*flat[:2], 2, -1), 2, axis=3))
        mixed = np.concatenate([part.reshape(flat) for part in qkv], axis=2)
        mixed, recent = nn.causal_conv(on(device, mixed), taps, initial_state=recent)
        q, k, v = np.split(np.asarray(mixed), 3, axis=2)
        g = -np.exp(weights["A_log"]) * np.logaddexp(0, a + weights["dt_bias"])
        q, k = (part.reshape(*flat[:2], 2, 32) for part in (q, k))
        operands = on(device, q, k, v.reshape(heads), g, 1 / (1 + np.exp(-b)))
        y, state = nn.gated_delta_rule(*operands, state, normalize=True)
        y = nn.gated(on(device, z.reshape(heads)), nn.rms_norm(y, gain, QWEN.rms_norm_eps))
        assert_close(project(np.asarray(y).reshape(flat), "out_proj"), expected[:, start:stop])


@pytest.mark.parametrize("length", [1, 45])
def test_qwen3_next_mixture_layer(device, rng, length):
    layer = qwen.Qwen3NextSparseMoeBlock(QWEN)
    weights = {name: on(device, values) for name, values in randomize(layer, rng, 0.2).items()}
    values = normal(rng, (2, length, 64))
    x = on(device, values)

    def project(x, name):
        return nn.linear(x, weights[f"{name}.weight"])

    experts = weights["experts.gate_up_proj"], weights["experts.down_proj"]
    routed = nn.mixture_of_experts(x, project(x, "gate"), *experts, top_k=2)
    inner = nn.gated(project(x, "shared_expert.gate_proj"), project(x, "shared_expert.up_proj"))
    gate = am.broadcast_to(project(x, "shared_expert_gate"), x.shape)
    shared = nn.gated(gate, project(inner, "shared_expert.down_proj"), "sigmoid")
    assert_close(wide(routed) + wide(shared), layer(torch.from_numpy(values)).numpy(), "float32")


def llama_config(**changes):
    """SmolLM2-135M's."""
    sizes = {
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "vocab_size": 49152,
        "rope_parameters": {"rope_type": "default", "rope_theta": 100000.0},
    }
    return LlamaConfig(
        num_attention_heads=9,
        num_key_value_heads=3,
        rms_norm_eps=1e-5,
        tie_word_embeddings=True,
        **sizes | changes,
    )


@pytest.mark.usefixtures("true_counters")
def test_llama_logits_and_one_command_buffer_a_token(device):
    small = {"hidden_size": 144, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 500}
    torch.manual_seed(0)
    theirs = LlamaForCausalLM(llama_config(**small if device.name == "sanitize" else {}))
    for name, parameter in theirs.requires_grad_(False).named_parameters():
        if "norm" in name:
            parameter.uniform_(0.5, 2.5)
    with tempfile.TemporaryDirectory() as folder:
        theirs.save_pretrained(folder)
        ours = Llama(Path(folder), device, "float32", capacity=16)
    prompt = [7, 499, 0, 31, 256, 8, 8, 120, 77, 301]
    steps = ours.generate(prompt, 2)
    tokens = prompt + [next(steps)]
    before = am.counters()
    tokens.append(next(steps))
    assert am.counters().commits - before.commits == 1
    logits = ours.logits(on(device, np.int32(tokens[-1:])))
    expected = theirs(torch.tensor([tokens])).logits[0].numpy()
    assert tokens[-2:] == expected[-3:-1].argmax(1).tolist()
    np.testing.assert_allclose(logits, expected[-1:], atol=2e-4 * expected.std())


def test_llama_refuses_other_models(tmp_path):
    llama_config(hidden_act="gelu").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="hidden_act is 'gelu', and this example needs 'silu'"):
        Llama(tmp_path, am.Device("cpu"), "float32", capacity=16)
