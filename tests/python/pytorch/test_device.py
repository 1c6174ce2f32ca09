"""Programs that were written for `device="mps"`, with the CPU as their reference."""

import copy
import io
import pickle
import threading

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import anymetal as am

pytestmark = pytest.mark.usefixtures("mps")

SHADER = """
kernel void scale(device float* y, const device float* x, constant float& a,
                  uint i [[thread_position_in_grid]]) {
  y[i] = a * x[i];
}
kernel void racy(device float* y, uint i [[thread_position_in_grid]]) { y[0] += i; }
kernel void same(device float* y, uint i [[thread_position_in_grid]]) { y[0] = 1; }
"""


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_tensors_say_mps():
    assert torch.backends.mps.is_available() and torch.backends.mps.is_built()
    assert torch.mps.device_count() == 1
    assert torch.accelerator.current_accelerator().type == "mps"
    x = torch.arange(6.0, device="mps").reshape(2, 3)
    with torch.device("mps"):
        made = [torch.ones(2), torch.tensor([1, 2]), nn.Linear(2, 2).weight.data]
    for tensor in [x, x.T[1], x + 1, x.sum(), x > 2, torch.zeros_like(x), x.cpu().to("mps"), *made]:
        assert type(tensor) is torch.Tensor
        assert (tensor.device, tensor.is_mps, tensor.is_cpu) == (torch.device("mps:0"), True, False)
    assert repr(x[0]) == "tensor([0., 1., 2.], device='mps:0')"
    assert x.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_copy_to_or_from_the_cpu_shares_nothing():
    host = torch.zeros(3)
    x = host.to("mps")
    x += 1
    x.cpu().add_(1)
    assert (host.tolist(), x.tolist()) == ([0, 0, 0], [1, 1, 1])


@pytest.mark.parametrize(
    "mix",
    [
        lambda x, host: x + host,
        lambda x, host: host.mul_(x),
        lambda x, host: x @ host,
        lambda x, host: torch.cat([x, host]),
        lambda x, host: torch.exp(x, out=host),
        lambda x, host: host[x.long() * 0],
        lambda x, host: nn.Linear(3, 3)(x),
        lambda x, host: nn.Conv1d(3, 3, 1)(x),
        lambda x, host: torch.mps.compile_shader(SHADER).scale(x, host, 2.0),
        lambda x, host: torch.rand(3, device="mps", generator=torch.Generator()),
    ],
)
def test_mixing_devices_fails(mix):
    with pytest.raises(RuntimeError, match="(?i)cpu|should be the same"):
        mix(torch.rand(3, 3, device="mps"), torch.rand(3, 3))


def test_scalars_and_indices_may_be_on_the_cpu():
    x = torch.arange(5.0, device="mps")
    x[torch.tensor([0])] = 7
    assert (x * torch.tensor(2.0, dtype=torch.float64))[torch.tensor([4, 0])].tolist() == [8, 14]
    assert (x % 3).tolist() == [1, 1, 2, 0, 1]
    assert (x.int() & 2).dtype == torch.int32


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.zeros(2, dtype=torch.float64, device="mps"),
        lambda: torch.zeros(2, dtype=torch.float64).to("mps"),
        lambda: torch.zeros(2, device="mps").double(),
        lambda: torch.zeros(2, device="mps").sum(dtype=torch.float64),
    ],
)
def test_there_is_no_float64(make):
    with pytest.raises(TypeError, match="Cannot convert a MPS Tensor to float64"):
        make()


def test_numpy_needs_a_copy():
    with pytest.raises(TypeError, match="can't convert mps:0 device type tensor to numpy"):
        torch.zeros(2, device="mps").numpy()


def test_views_share_memory_and_results_are_resized():
    x = torch.zeros(4, 6, device="mps")
    x[1:3, ::2].add_(1).T[0] *= 5
    assert x[:, :3].tolist() == [[0, 0, 0], [5, 0, 1], [5, 0, 1], [0, 0, 0]]
    out = torch.empty(0, device="mps")
    assert torch.cumsum(x, 0, out=out) is out
    assert torch.equal(out.cpu(), x.cpu().cumsum(0))
    assert torch.equal(out.resize_(50)[:24], x.cumsum(0).flatten())
    z = torch.view_as_complex(torch.randn(3, 3, 2, device="mps"))
    torch.testing.assert_close((z.mH @ z).cpu(), z.cpu().mH @ z.cpu())


class Sequence(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.recur = nn.Embedding(11, 8), nn.LSTM(8, 8, batch_first=True)
        self.attend = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
        self.head = nn.Linear(8, 11)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        return self.head(self.attend(self.recur(self.embed(tokens))[0])[:, -1])


def image_model():
    layers = [nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.ConvTranspose2d(4, 2, 2), nn.Flatten(), nn.Linear(32, 11))


@pytest.mark.parametrize(
    ("make", "x", "optimiser"),
    [
        (image_model, lambda: torch.randn(5, 3, 9, 9), lambda p: torch.optim.AdamW(p, fused=True)),
        (Sequence, lambda: torch.randint(11, (5, 7)), lambda p: torch.optim.SGD(p, 0.1, 0.9)),
    ],
)
def test_training_matches_the_cpus(make, x, optimiser):
    first, x, labels = make(), x(), torch.randint(11, (5,))
    states = []
    for where in ("cpu", "mps"):
        model = copy.deepcopy(first).to(where)
        steps = optimiser(model.parameters())
        for _ in range(3):
            steps.zero_grad()
            nn.functional.cross_entropy(model(x.to(where)), labels.to(where)).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            steps.step()
        assert {p.grad.device.type for p in model.parameters()} == {where}
        states.append(model.state_dict())
    torch.testing.assert_close(*states, check_device=False, atol=1e-4, rtol=1e-4)


def test_a_gradient_that_pytorch_knows_is_zero():
    x = torch.randn(3, device="mps", requires_grad=True)
    (x.sgn() + x).sum().backward()
    assert x.grad.tolist() == [1, 1, 1]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_attention_with_a_mask(mode):
    q, mask = torch.randn(2, 4, 5, 8), torch.rand(5, 5) > 0.5
    mask[2] = False

    def attend(q, mask):
        kv = q[:, :2].cos()
        return nn.functional.scaled_dot_product_attention(q, kv, kv, mask, enable_gqa=True)

    with mode():
        for function in (attend, torch.compile(attend, backend="aot_eager")):
            result = function(q.to("mps"), mask.to("mps"))
            torch.testing.assert_close(result.cpu(), attend(q, mask))


def test_a_shader_has_a_gradient_of_shaders():
    shader = torch.mps.compile_shader(SHADER)

    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            shader.scale(y := torch.empty_like(x), x, 3.0)
            return y

        @staticmethod
        def backward(ctx, gradient):
            return Triple.apply(gradient.contiguous())

    host = torch.randn(77, requires_grad=True)
    dispatches = am.counters().dispatches
    Triple.apply(host.to("mps"))[5:].square().sum().cpu().backward()
    assert am.counters().dispatches == dispatches + 2
    torch.testing.assert_close(host.grad, 18 * host.detach() * (torch.arange(77) >= 5))


def test_a_shader_is_bound_to_the_rest_of_the_storage():
    x, y = torch.arange(9.0, device="mps"), torch.zeros(9, device="mps")
    torch.mps.compile_shader(SHADER).scale(y[2:3], x[4:], torch.tensor(2.0), threads=5)
    assert y.tolist() == [0, 0, 8, 10, 12, 14, 16, 0, 0]


def test_our_own_entry_points_take_its_tensors(mps):
    x = torch.arange(9.0, device="mps")
    mps.compile(SHADER).kernel("scale").run([x, x, 2], grid=9, threadgroup=9)
    am.compile_shader(SHADER).scale(x, x, 2.0)
    assert am.asarray(x[::4]).tolist() == x[::4].tolist() == [0, 16, 32]


def test_findings_are_raised_or_warned_of(mps):
    if not mps.info.finds_hazards:
        pytest.skip("this device does not look for them")
    shader, y = torch.mps.compile_shader(SHADER), torch.zeros(99, device="mps")
    with pytest.raises(am.KernelFault, match=r"(?s)race.*test_device\.py"):
        shader.racy(y)
    with pytest.warns(am.torch.SanitizerWarning, match="same"):
        shader.same(y)
    assert torch.empty(9, device="mps").isnan().all()


def test_autocast_is_that_of_mps():
    x = torch.randn(4, 4, device="mps")
    with torch.autocast("mps", torch.float16):
        assert ((x @ x).dtype, (x.cpu() @ x.cpu()).dtype) == (torch.float16, torch.float32)
    with torch.autocast("cpu"):
        assert (x @ x).dtype == torch.float32


def test_saving_and_loading():
    x = torch.randn(4, 5, device="mps")
    state = {"x": x, "row": x[2], "weight": nn.Parameter(x.half()), "host": torch.ones(2)}
    torch.save(state, file := io.BytesIO())

    def load(**options):
        return torch.load(io.BytesIO(file.getvalue()), **options)

    for loaded in (load(), pickle.loads(pickle.dumps(state)), copy.deepcopy(state)):
        torch.testing.assert_close(loaded, state, atol=0, rtol=0)
    loaded = load()
    assert loaded["row"].data_ptr() == loaded["x"][2].data_ptr() != x[2].data_ptr()
    assert torch.equal(load(map_location="cpu")["x"], x.cpu())
    assert load(map_location="mps")["host"].is_mps


def test_random_numbers_have_a_generator_of_their_own():
    def draw():
        ones = torch.ones(50, device="mps")
        noise = [torch.rand_like(ones), torch.native_dropout(ones, 0.5, True)[0]]
        return torch.cat([*noise, torch.randperm(50, device="mps"), torch.randn(5, device="mps")])

    host_state, state, first = torch.get_rng_state(), torch.mps.get_rng_state(), draw()
    assert torch.equal(torch.get_rng_state(), host_state)
    assert (draw() != first).view(-1, 5).any(1).float().mean() > 0.8
    torch.mps.set_rng_state(state)
    assert torch.equal(draw(), first)
    torch.manual_seed(0)
    assert torch.equal(draw(), first)
    assert not torch.equal(first[:50].cpu(), torch.rand(50))

    generator = torch.Generator("mps").manual_seed(3)
    assert isinstance(generator, torch.Generator) and generator.device.type == "mps"
    twin = copy.deepcopy(generator)
    assert torch.equal(*(torch.randn(9, device="mps", generator=x) for x in (generator, twin)))


def test_memory_is_counted_until_its_last_view_goes():
    before = torch.mps.current_allocated_memory()
    view = torch.ones(1000, device="mps")[990:]
    assert torch.mps.current_allocated_memory() - before == 4000
    assert view.sum() == 10
    del view
    torch.mps.empty_cache()
    assert torch.mps.current_allocated_memory() == before < torch.mps.recommended_max_memory()


def test_a_copy_to_pinned_memory():
    host = torch.empty(3, pin_memory=True).copy_(torch.ones(3, device="mps"), non_blocking=True)
    torch.mps.synchronize()
    assert host.tolist() == [1, 1, 1]


@pytest.mark.parametrize("module", [torch, torch.mps])
def test_events_time_work(module):
    start, end = (module.Event(enable_timing=True) for _ in range(2))
    start.record()
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(end)
    end.record()
    end.wait()
    end.synchronize()
    torch.accelerator.synchronize()
    assert end.query() and start.elapsed_time(end) > 0


def test_other_threads_have_the_device():
    x = torch.ones(3, device="mps", requires_grad=True)
    thread = threading.Thread(target=lambda: (x * torch.ones(3, device="mps") * 2).sum().backward())
    thread.start()
    thread.join()
    assert x.grad.tolist() == [2, 2, 2]


def test_tensors_can_be_made_under_a_dispatch_mode():
    with FlopCounterMode(display=False) as counter:
        x = torch.tensor([[1.0, 2.0]], device="mps")
        assert (x @ x.T).item() == 5
    assert counter.get_total_flops() == 4


def test_undoing_restores_pytorch(mps):
    other = am.Device("cpu", threads=1, time_limit=99)
    assert am.torch.install()() is None and torch.mps.is_available()
    try:
        am.torch.install(other)()
        assert not torch.backends.mps.is_available() and torch.Generator is torch._C.Generator
        assert torch.accelerator.current_accelerator() != torch.device("mps")
        with pytest.raises(RuntimeError, match="MPS"):
            torch.ones(1, device="mps")
    finally:
        am.torch.install(mps)


def test_a_programs_operator_needs_a_kernel_for_mps(monkeypatch):
    @torch.library.custom_op("program::twice", mutates_args=(), device_types=("cpu", "cuda"))
    def twice(x: torch.Tensor) -> torch.Tensor:
        return 2 * x

    x = torch.ones(2, device="mps")
    with pytest.raises(NotImplementedError, match="'program::twice' is not currently implemented"):
        twice(x)
    monkeypatch.setenv("PYTORCH_ENABLE_MPS_FALLBACK", "1")
    assert torch.equal(twice(x), x + x)
    twice.register_kernel("mps", lambda x: 3 * x)
    assert twice(x).tolist() == [3, 3]
