"""os_log and assert, from the kernel to the user."""

import re
from pathlib import Path

import numpy as np
import pytest

import anymetal as am
from stdlib.harness import PRELUDE, kernel


def test_messages_are_formatted_like_printf(device, capfd):
    source = r"""
        constant os_log logger("app", "stage");
        float noted(float x) { logger.log_info("in a helper: %.2f", x); return x; }
        kernel void test(device float* x) {
          os_log_default.log("plain, 100%%");
          os_log_default.log("%d %5u|%-4x|%04ld %lu %c\n", -7, 8u, 255, -3L, ~0UL, 'k');
          logger.log_debug("%g %e %f", x[0], half(0.5f), bfloat(2));
          logger.log_error("%.1v3hlf and %v2hd", float3(1, 2, x[0]), short2(-1, 2));
          os_log("local", "log").log_fault("%d is all; %d %q %", true);
          x[1] = noted(x[0] + 1);
        }"""
    x = np.float32([1.5, 0])
    kernel(device, source).run([x], grid=(1,), threadgroup=(1,))
    assert x[1] == 2.5
    assert capfd.readouterr().err.splitlines() == [
        "plain, 100%",
        "-7     8|ff  |-003 18446744073709551615 k",
        "[app:stage] debug: 1.5 5.000000e-01 2.000000",
        "[app:stage] error: 1.0,2.0,1.5 and -1,2",
        "[local:log] fault: 1 is all; %d %q %",
        "[app:stage] info: in a helper: 2.50",
    ]


EVERY_THIRD = """
    kernel void test(uint i [[thread_position_in_grid]]) {
      if (i % 3 == 0) os_log_default.log("%u", i);
    }"""


def test_each_dispatch_and_replay_logs_once(device, capfd):
    test = kernel(device, EVERY_THIRD)
    expected = list(range(0, 200, 3))
    commands = device.queue().commands()
    for _ in range(2):
        commands.dispatch(test, [], grid=(200,), threadgroup=(64,))
    commands.commit().wait()
    assert sorted(map(int, capfd.readouterr().err.split())) == sorted(2 * expected)

    commands = device.queue().commands()
    commands.dispatch(test, [], grid=(200,), threadgroup=(64,))
    plan = commands.record()
    for _ in range(2):
        device.queue().commands().replay(plan).commit().wait()
        assert sorted(map(int, capfd.readouterr().err.split())) == expected


def test_a_full_log_counts_what_it_drops(device, capfd):
    kernel(device, EVERY_THIRD).run([], grid=(120_000,), threadgroup=(256,))
    *lines, last = capfd.readouterr().err.splitlines()
    dropped = re.match(r"anymetal: (\d+) more messages did not fit the 1024 KB", last)
    assert len(set(lines)) + int(dropped[1]) == 40_000


ASSERTING = """
    float checked(float x) {
      assert(x >= 0);
      return x;
    }
    kernel void test(const device float* x, device float* y, uint2 at [[thread_position_in_grid]]) {
      y[at.y * 50 + at.x] = checked(x[at.y * 50 + at.x]) + 1;
    }"""


def test_a_failed_assertion_ends_its_thread_and_names_it(device, rng):
    if device.name == "apple":
        pytest.skip("Metal reports assertions in its own way")
    test = kernel(device, ASSERTING)
    assert [parameter.name for parameter in test.signature.parameters] == ["x", "y"]
    x = rng.integers(1, 9, (4, 50)).astype(np.float32)
    y = device.buffer(np.zeros_like(x))
    launch = {"grid": (50, 4), "threadgroup": (16, 2)}
    assert not test.run([x, y], **launch).findings

    x[3, 41] = -1
    y = device.buffer(np.zeros_like(x))
    with pytest.raises(
        am.KernelFault, match=r"assert\(x >= 0\) failed in thread \(41, 3, 0\)"
    ) as e:
        test.run([x, y], **launch)
    (finding,) = e.value.findings
    assert (finding.kind, finding.severity) == ("assert", "error")
    (place,) = finding.locations
    assert (place.file, place.line, place.column) == ("source.metal", PRELUDE.count("\n") + 3, 7)
    np.testing.assert_array_equal(y.read(), np.where(x < 0, 0, x + 1))

    x[0, :4] = -1
    with pytest.raises(am.KernelFault, match="5 threads failed an assertion"):
        test.run([x, y], **launch)


@pytest.mark.parametrize("value", ["", "1"])
def test_ndebug_turns_assertions_off(device, value):
    x, y = np.full(50, -3, np.float32), np.zeros(50, np.float32)
    kernel(device, ASSERTING, defines={"NDEBUG": value}).run([x, y], grid=(50,), threadgroup=(16,))
    np.testing.assert_array_equal(y, x + 1)


def test_the_example_in_the_manual(capfd):
    page = (Path(__file__).parents[2] / "docs" / "logging.md").read_text()
    example, output = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    exec(example, {})
    printed = capfd.readouterr()
    assert printed.err + printed.out == output
