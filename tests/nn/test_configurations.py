"""Routers and rotary scalings, against the models of `transformers`."""

import numpy as np
import pytest

from anymetal import nn
from nn.reference import assert_close, normal, on, silu, softmax, wide

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

ORIGINAL = {"original_max_position_embeddings": 64}
FACTORS = {"short_factor": [1 + i / 9 for i in range(8)], "long_factor": [*map(float, range(1, 9))]}
SCALINGS = [
    {"rope_type": "default"},
    {"rope_type": "linear", "factor": 2.5, "partial_rotary_factor": 0.5},
    {"rope_type": "dynamic", "factor": 3.0},
    {"rope_type": "yarn", "factor": 4.0, **ORIGINAL},
    {"rope_type": "yarn", "factor": 4.0, "mscale": 1.0, "mscale_all_dim": 0.7, **ORIGINAL},
    {"rope_type": "yarn", "factor": 4.0, "beta_fast": 4.0, "truncate": False, **ORIGINAL},
    {"rope_type": "longrope", **FACTORS, **ORIGINAL},
    {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        **ORIGINAL,
    },
    {"rope_type": "proportional", "factor": 2.0, "partial_rotary_factor": 0.4},
]


@pytest.mark.parametrize("scaling", SCALINGS, ids=lambda scaling: scaling["rope_type"])
def test_scaled_rope(device, rng, scaling):
    from transformers.models.gpt_neox import modeling_gpt_neox as model

    config = transformers.GPTNeoXConfig(
        hidden_size=32,
        num_attention_heads=2,
        max_position_embeddings=256,
        rope_parameters={"rope_theta": 500.0, "partial_rotary_factor": 1.0, **scaling},
    )
    x = normal(rng, (1, 2, 5, 16))
    for offset in 0, 59, 60, 400:
        given, positions = torch.from_numpy(x), offset + torch.arange(5)[None]
        turns = model.GPTNeoXRotaryEmbedding(config)(given, positions)
        expected = model.apply_rotary_pos_emb(given, given, *turns)[0]
        parameters = {**config.rope_parameters, "max_position_embeddings": 256}
        y = nn.rope(on(device, x), offset, scaling=parameters)
        np.testing.assert_allclose(np.asarray(y), expected, atol=2e-4)


@pytest.mark.parametrize(("experts", "groups", "top_groups"), [(70, 1, 1), (72, 6, 2)])
@pytest.mark.parametrize("normalize", [False, True])
def test_sigmoid_router(device, rng, experts, groups, top_groups, normalize):
    from transformers.models.deepseek_v3.modeling_deepseek_v3 import DeepseekV3TopkRouter

    config = transformers.DeepseekV3Config(
        hidden_size=experts,
        n_routed_experts=experts,
        num_experts_per_tok=7,
        n_group=groups,
        topk_group=top_groups,
        norm_topk_prob=normalize,
        routed_scaling_factor=2.5,
    )
    logits, bias = normal(rng, (19, experts)), normal(rng, (experts,), scale=0.3)
    router = DeepseekV3TopkRouter(config).requires_grad_(False)
    router.weight.copy_(torch.eye(experts))
    router.e_score_correction_bias.copy_(torch.from_numpy(bias))
    _, expected, chosen = router(torch.from_numpy(logits))
    options = {"bias": on(device, bias), "groups": groups, "top_groups": top_groups, "scale": 2.5}
    found, weights = nn.route(on(device, logits), 7, normalize, scoring="sigmoid", **options)
    dense = np.zeros((2, *logits.shape))
    np.put_along_axis(dense[0], np.asarray(found), np.asarray(weights), 1)
    np.put_along_axis(dense[1], chosen.numpy(), expected.numpy(), 1)
    assert_close(*dense, "float32")


SCORES = {"softmax": softmax, "sqrtsoftplus": lambda x: np.sqrt(np.logaddexp(0, wide(x)))}


@pytest.mark.parametrize("scoring", SCORES)
def test_a_biased_mixture(device, rng, scoring):
    x, logits, bias = normal(rng, (9, 8)), normal(rng, (9, 5), scale=5), normal(rng, (5,))
    gate_up, down = normal(rng, (5, 12, 8)), normal(rng, (5, 8, 6))
    expected = np.zeros(x.shape)
    for token, scores in enumerate(SCORES[scoring](logits)):
        chosen = np.argsort(-(scores + bias))[:2]
        for expert in chosen:
            gate, up = np.split(gate_up[expert] @ wide(x[token]), 2)
            weight = 1.5 * scores[expert] / scores[chosen].sum()
            expected[token] += down[expert] @ (silu(gate) * up) * weight
    operands = on(device, x, logits, gate_up, down)
    y = nn.mixture_of_experts(*operands, scoring=scoring, bias=on(device, bias), scale=1.5)
    assert_close(y, expected)
