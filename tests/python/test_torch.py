"""PyTorch tensors as arguments, and functors registered through its installed c10/metal macros."""

import pytest
import torch

import anymetal as am

FUNCTORS = """
#include <c10/metal/error.h>
#include <c10/metal/indexing.h>
#include <c10/metal/special_math.h>
using namespace metal;
using namespace c10::metal;

struct swish_functor {
  template <typename T>
  T operator()(const T x) { return T(float(x) / (1 + precise::exp(-float(x)))); }
};
struct erf_functor {
  float operator()(const float x) { return c10::metal::erf(x); }
};
struct i0_functor {
  float operator()(const float x) { return c10::metal::i0(x); }
};
struct gap_functor {
  template <typename T>
  T operator()(const T a, const T b) { return a < b ? T(b - a) : T(a - b); }
};
struct floor_divide_functor {
  template <typename T>
  T operator()(const T a, const T b) { return c10::metal::floor_divide(a, b); }
};
struct product_functor {
  float2 operator()(const float2 a, const float2 b) { return c10::metal::mul(a, b); }
};

REGISTER_UNARY_OP(swish, float, float);
REGISTER_UNARY_OP(swish, half, half);
REGISTER_UNARY_OP(swish, bfloat, bfloat);
REGISTER_UNARY_OP(erf, float, float);
REGISTER_UNARY_OP(i0, float, float);
REGISTER_BINARY_OP(gap, float, float);
REGISTER_BINARY_OP(gap, half, half);
REGISTER_BINARY_OP(gap, bfloat, bfloat);
REGISTER_BINARY_OP(gap, long, long);
REGISTER_BINARY_OP(floor_divide, int, int);
REGISTER_BINARY_OP(product, float2, float2);

kernel void require_positive(constant int* x, device ErrorMessages* errors,
                             uint i [[thread_position_in_grid]]) {
  if (x[i] <= 0) {
    TORCH_REPORT_ERROR(errors, "element ", i, " is ", x[i]);
  }
}
"""

SCALE = """
kernel void scale(device float* x, constant float& a, uint i [[thread_position_in_grid]]) {
  x[i] *= a;
}
"""

DTYPES = {"float": torch.float32, "half": torch.float16, "bfloat": torch.bfloat16}
DTYPES["long"] = torch.int64

# The values of c10::ScalarType.
INT, HALF, FLOAT = 3, 5, 6


@pytest.fixture(scope="module")
def functors(device):
    return am.compile_shader(FUNCTORS, device=device)


@pytest.fixture(scope="module")
def scale(device):
    return device.compile(SCALE).kernel("scale")


@pytest.fixture
def random(device, rng, not_simulated):
    """Makes tensors in the device's own memory."""
    where = "cuda" if device.name == "cuda" else "cpu"

    def make(*shape, dtype=torch.float32):
        values = rng.standard_normal(shape) * (3 if dtype.is_floating_point else 1000)
        return torch.from_numpy(values).to(where, dtype)

    return make


def byte_strides(tensor):
    """Innermost first, as the kernels count axes."""
    return [stride * tensor.element_size() for stride in reversed(tensor.stride())]


def is_recent(functors):
    """Unlike 2.11's, these unary kernels take four elements a thread, or a 2-D grid and bytes."""
    return "erf_dense_scalar_float_float" in dir(functors)


@pytest.mark.parametrize("name", ["float", "half", "bfloat"])
def test_dense_unary_functor(functors, random, name):
    x = random(1003, dtype=DTYPES[name])
    y = torch.empty_like(x)
    kernel = getattr(functors, f"swish_dense_{name}_{name}")
    if is_recent(functors):
        kernel(y, x, 1003, threads=251)
    else:
        kernel(y, x)
    torch.testing.assert_close(y, torch.nn.functional.silu(x))


@pytest.mark.parametrize(("name", "reference"), [("erf", torch.erf), ("i0", torch.i0)])
def test_strided_special_function(functors, random, name, reference):
    x = (random(9, 14, 5).abs() + 0.1)[1:, ::2].permute(2, 0, 1)
    y = x.new_empty(x.shape)
    kernel = getattr(functors, f"{name}_strided_float_float")
    if is_recent(functors):
        kernel(y, x, x.shape[::-1], byte_strides(x), byte_strides(y), 3, threads=(7, 40))
    else:
        kernel(y, x, x.shape[::-1], x.stride()[::-1], y.stride()[::-1], 3)
    torch.testing.assert_close(y, reference(x), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("name", DTYPES)
def test_dense_binary_functor(functors, random, name):
    a, b = (random(777, dtype=DTYPES[name]) for _ in range(2))
    c = torch.empty_like(a)
    getattr(functors, f"gap_dense_{name}_{name}")(c, a, b)
    assert torch.equal(c, (a - b).abs())


def test_broadcast_binary_functor(functors, random):
    a, b = random(11, 13, dtype=torch.int32), (random(13, dtype=torch.int32) % 19 - 9 | 1)
    b = b.expand(11, 13)
    c = torch.empty_like(a)
    strides = map(byte_strides, (c, a, b))
    functors.floor_divide_strided_int_int(
        c, a, b, [13, 11], *strides, [2, 0, 0, 0], arg_casts={7: "int32"}
    )
    assert torch.equal(c, torch.floor_divide(a, b))


def test_binary_functor_that_casts_its_inputs(functors, random):
    a, b = random(500, dtype=torch.float16), random(500, dtype=torch.int32)
    c = random(500)
    strides = map(byte_strides, (c, a, b))
    (name,) = (name for name in dir(functors) if name.startswith("gap_strided_cast_float"))
    getattr(functors, name)(c, a, b, [500], *strides, [1, HALF, INT, FLOAT], arg_casts={7: "int32"})
    assert torch.equal(c, (a.float() - b.float()).abs())


def test_complex_binary_functor(functors, random):
    a, b = torch.view_as_complex(random(2, 301, 2))
    c = torch.empty_like(a)
    functors.product_dense_float2_float2(c, a, b)
    torch.testing.assert_close(c, a * b)


def test_error_buffer(functors, random):
    x = random(100, dtype=torch.int32).abs() + 1
    functors.require_positive(x, error_buf_idx=1)
    x[61] = -7
    with pytest.raises(RuntimeError, match="element 61 is -7"):
        functors.require_positive(x, error_buf_idx=1)


def test_a_tensor_is_updated_in_place_from_its_offset(scale, random):
    x = random(100_000).requires_grad_()
    expected = torch.cat([x[:5], x[5:] * 2]).detach()
    scale.run({"x": x[5:], "a": 2}, grid=99_995, threadgroup=256)
    assert torch.equal(x, expected)


def test_work_queued_on_a_tensor_comes_first(device, scale, random):
    x = random(1 << 12)
    expected = (x + 1) * 2
    if device.name == "cuda":
        scale.pipeline(grid=len(x), threadgroup=256)
        torch.cuda.synchronize()
        torch.cuda.set_stream(torch.cuda.Stream())
        torch.cuda._sleep(200_000_000)
    try:
        x += 1
        scale.run([x, 2], grid=len(x), threadgroup=256)
        assert torch.equal(x, expected)
    finally:
        if device.name == "cuda":
            torch.cuda.set_stream(torch.cuda.default_stream())


def test_buffers_share_or_copy_a_tensor(device, random):
    x = random(6, 7, dtype=torch.bfloat16)
    shared, copy = device.wrap(x), device.buffer(x, storage="private").read()
    assert copy.dtype.name == "bfloat16"
    assert torch.equal(torch.from_numpy(copy.astype("float32")), x.float().cpu())
    device.queue().commands().fill(shared, 0).commit().wait()
    assert not x.any()


def test_tensors_are_checked_like_arrays(scale, random):
    with pytest.raises(am.BindingError, match="argument 'x' is not contiguous"):
        scale.run({"x": random(4, 4).T, "a": 2}, grid=16, threadgroup=16)
    with pytest.raises(am.BindingError, match="float64"):
        scale.run({"x": random(16, dtype=torch.float64), "a": 2}, grid=16, threadgroup=16)


def test_metal_kernel_returns_tensors(device, random):
    x = random(9, 5, dtype=torch.bfloat16).T
    source = "uint i = thread_position_in_grid.x; y[i] = x[i] + x[i];"
    (y,) = am.metal_kernel("twice", ["x"], ["y"], source, device=device)(
        inputs=[x],
        output_shapes=[(6, 9)],
        output_dtypes=[x.dtype],
        grid=(45, 1, 1),
        threadgroup=(32, 1, 1),
        init_value=3,
    )
    assert torch.equal(y, torch.cat([x + x, x.new_full((1, 9), 3)]))
