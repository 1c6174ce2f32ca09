"""Kernels for language-model inference, on float32, float16 and bfloat16 arrays."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, overload

from anymetal import Array, Device

_Operand: TypeAlias = Any  # An Array, or a NumPy array or a list, which is copied.
_Activation: TypeAlias = Literal["silu", "gelu", "gelu_tanh", "relu", "sigmoid"]
_Format: TypeAlias = Literal["int2", "int4", "int8", "fp8", "mxfp4"]
_Scoring: TypeAlias = Literal["softmax", "sigmoid", "sqrtsoftplus"]

def softmax(x: _Operand, axis: int = -1) -> Array:
    """A row that is all minus infinity gives zeros."""

def rms_norm(x: _Operand, weight: _Operand, eps: float = 1e-6) -> Array:
    """`x / sqrt(mean(x^2) + eps) * weight` along the last axis."""

def layer_norm(
    x: _Operand, weight: _Operand, bias: _Operand | None = None, eps: float = 1e-5
) -> Array:
    """`(x - mean) / sqrt(variance + eps) * weight + bias` along the last axis."""

def rope(
    x: _Operand,
    offset: int = 0,
    *,
    base: float | None = None,
    dims: int | None = None,
    interleaved: bool = False,
    positions: _Operand | None = None,
    scaling: dict[str, Any] | None = None,
) -> Array:
    """Rotary position embedding of the first `dims` channels of [batch, heads, length, dim].

    `scaling` is a model's `rope_parameters`. The base is its `rope_theta`, or else 10,000.
    """

def gated(gate: _Operand, up: _Operand | None = None, activation: _Activation = "silu") -> Array:
    """`activation(gate) * up`. Without `up`, the two are the halves of `gate`'s last axis."""

def embedding(table: Array, tokens: _Operand) -> Array:
    """The rows that int32 or int64 `tokens` name. A token outside the table gives a row of NaN."""

def sample(
    logits: _Operand,
    temperature: float = 1.0,
    *,
    top_k: int = 0,
    top_p: float = 1.0,
    seed: int | None = None,
) -> Array:
    """An int32 token for each row. Temperature 0 is greedy. Without a seed, each draw is new."""

class Weights:
    """A matrix [outputs, inputs], or one for each expert, dense or quantised."""

    @overload
    def __init__(self, dense: _Operand, /) -> None: ...
    @overload
    def __init__(
        self, format: _Format, codes: _Operand, scales: _Operand, biases: _Operand | None = None
    ) -> None: ...
    @property
    def format(self) -> _Format | Literal["dense"]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def codes(self) -> Array: ...
    @property
    def scales(self) -> Array | None: ...
    @property
    def biases(self) -> Array | None: ...

def quantize(weights: _Operand, format: _Format, group: int | None = None) -> Weights:
    """Rounds to the nearest code. By default a group is 64 inputs, or 32 for MXFP4."""

def dequantize(weights: Weights, dtype: object = None) -> Array:
    """The numbers that the codes stand for, by default as float32."""

def linear(x: _Operand, weights: Array | Weights, add: _Operand | None = None) -> Array:
    """`x @ weights.T + add`, where `add` is a bias or a residual."""

def attention(
    q: _Operand,
    k: _Operand,
    v: _Operand,
    causal: bool = False,
    scale: float | None = None,
    *,
    mask: _Operand | None = None,
    sinks: _Operand | None = None,
) -> Array:
    """Attention on [batch, heads, length, dim]. A query that sees no key gives zeros."""

class KVCache:
    """Keys and values, by default float16, of sequences that each have their own length."""

    def __init__(
        self,
        batch: int,
        heads: int,
        capacity: int,
        dim: int,
        *,
        page_size: int | None = None,
        pages: int | None = None,
        dtype: object = None,
        device: Device | str | None = None,
        value_dim: int | None = None,
        latent: bool = False,
    ) -> None: ...
    def append(self, k: Array, v: Array | None = None, *, sequence: int | None = None) -> None:
        """Adds tokens in place. With no room, raises LimitError and adds nothing."""

    def truncate(self, length: int = 0, *, sequence: int | None = None) -> None:
        """Forgets all but the first `length` tokens, and frees the pages that held them."""

    def attend(
        self,
        q: Array,
        causal: bool = False,
        scale: float | None = None,
        *,
        mask: Array | None = None,
        sinks: Array | None = None,
        sequence: int | None = None,
    ) -> Array:
        """`attention` on what the cache holds."""

    @property
    def lengths(self) -> list[int]: ...
    @property
    def free_pages(self) -> int: ...

def gated_delta_rule(
    q: _Operand,
    k: _Operand,
    v: _Operand,
    g: _Operand,
    beta: _Operand,
    initial_state: _Operand | None = None,
    scale: float | None = None,
    *,
    normalize: bool = False,
    chunked: bool | None = None,
) -> tuple[Array, Array]:
    """The output and the final state, from [batch, length, heads, dim]."""

def causal_conv(
    x: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    initial_state: _Operand | None = None,
    *,
    silu: bool = True,
) -> tuple[Array, Array]:
    """The output and the final state, from [batch, length, channels] and [channels, taps]."""

def route(
    logits: _Operand,
    top_k: int,
    normalize: bool = True,
    *,
    scoring: _Scoring = "softmax",
    bias: _Operand | None = None,
    groups: int = 1,
    top_groups: int = 1,
    scale: float = 1.0,
) -> tuple[Array, Array]:
    """Each row's experts, best first, and their weights."""

def mixture_of_experts(
    x: _Operand,
    logits: _Operand,
    gate_up: Array | Weights,
    down: Array | Weights,
    top_k: int = 2,
    *,
    normalize: bool = True,
    activation: _Activation = "silu",
    scoring: _Scoring = "softmax",
    bias: _Operand | None = None,
    groups: int = 1,
    top_groups: int = 1,
    scale: float = 1.0,
) -> Array:
    """The weighted sum of each token's experts, in at most six dispatches."""

_Numbers: TypeAlias = int | Sequence[int]
_OutputSize: TypeAlias = int | Sequence[int | None]

def conv1d(
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _Numbers = 1,
    padding: _Numbers | Literal["same", "valid"] = 0,
    dilation: _Numbers = 1,
    groups: int = 1,
) -> Array:
    """As in `torch.nn.functional`. `weight` is [outputs, channels / groups, taps...]."""

def conv_transpose1d(
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _Numbers = 1,
    padding: _Numbers = 0,
    output_padding: _Numbers = 0,
    groups: int = 1,
    dilation: _Numbers = 1,
) -> Array:
    """As in `torch.nn.functional`. `weight` is [channels, outputs / groups, taps...]."""

def avg_pool1d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Array: ...
def adaptive_avg_pool1d(input: _Operand, output_size: _OutputSize) -> Array: ...
@overload
def max_pool1d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    dilation: _Numbers = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Array: ...
@overload
def max_pool1d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    dilation: _Numbers = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> tuple[Array, Array]: ...
@overload
def adaptive_max_pool1d(
    input: _Operand, output_size: _OutputSize, return_indices: Literal[False] = False
) -> Array: ...
@overload
def adaptive_max_pool1d(
    input: _Operand, output_size: _OutputSize, *, return_indices: Literal[True]
) -> tuple[Array, Array]: ...
def conv2d(
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _Numbers = 1,
    padding: _Numbers | Literal["same", "valid"] = 0,
    dilation: _Numbers = 1,
    groups: int = 1,
) -> Array:
    """As in `torch.nn.functional`. `weight` is [outputs, channels / groups, taps...]."""

def conv_transpose2d(
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _Numbers = 1,
    padding: _Numbers = 0,
    output_padding: _Numbers = 0,
    groups: int = 1,
    dilation: _Numbers = 1,
) -> Array:
    """As in `torch.nn.functional`. `weight` is [channels, outputs / groups, taps...]."""

def avg_pool2d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Array: ...
def adaptive_avg_pool2d(input: _Operand, output_size: _OutputSize) -> Array: ...
@overload
def max_pool2d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    dilation: _Numbers = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Array: ...
@overload
def max_pool2d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    dilation: _Numbers = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> tuple[Array, Array]: ...
@overload
def adaptive_max_pool2d(
    input: _Operand, output_size: _OutputSize, return_indices: Literal[False] = False
) -> Array: ...
@overload
def adaptive_max_pool2d(
    input: _Operand, output_size: _OutputSize, *, return_indices: Literal[True]
) -> tuple[Array, Array]: ...
def conv3d(
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _Numbers = 1,
    padding: _Numbers | Literal["same", "valid"] = 0,
    dilation: _Numbers = 1,
    groups: int = 1,
) -> Array:
    """As in `torch.nn.functional`. `weight` is [outputs, channels / groups, taps...]."""

def conv_transpose3d(
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _Numbers = 1,
    padding: _Numbers = 0,
    output_padding: _Numbers = 0,
    groups: int = 1,
    dilation: _Numbers = 1,
) -> Array:
    """As in `torch.nn.functional`. `weight` is [channels, outputs / groups, taps...]."""

def avg_pool3d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Array: ...
def adaptive_avg_pool3d(input: _Operand, output_size: _OutputSize) -> Array: ...
@overload
def max_pool3d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    dilation: _Numbers = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Array: ...
@overload
def max_pool3d(
    input: _Operand,
    kernel_size: _Numbers,
    stride: _Numbers | None = None,
    padding: _Numbers = 0,
    dilation: _Numbers = 1,
    ceil_mode: bool = False,
    *,
    return_indices: Literal[True],
) -> tuple[Array, Array]: ...
@overload
def adaptive_max_pool3d(
    input: _Operand, output_size: _OutputSize, return_indices: Literal[False] = False
) -> Array: ...
@overload
def adaptive_max_pool3d(
    input: _Operand, output_size: _OutputSize, *, return_indices: Literal[True]
) -> tuple[Array, Array]: ...
