"""What a process holds of memory and devices, also in a long run."""

import subprocess
import sys
from pathlib import Path

from python.process.child import run


def test_a_limit_on_address_space_is_left_to_the_program():
    script = """
        import mmap, resource

        def leave(room):
            used = int(about_self("statm").split()[0]) * mmap.PAGESIZE
            resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))

        leave(3 << 30)
        still_works()
        mmap.mmap(-1, 2 << 30, prot=0).close()
        many = am.Device("cpu", threads=500)
        fill = many.compile(
            "kernel void k(device char* x, uint i [[thread_position_in_grid]]) { x[i] = 1; }"
        ).kernel("k")
        x = many.buffer(1 << 16)
        commands = many.queue().commands().dispatch(fill, [x], grid=1 << 16, threadgroup=32)
        leave(100 << 20)
        try:
            many.buffer(200 << 20)
        except am.LimitError as error:
            print("ulimit" in str(error))
        commands.commit().wait()
        leave(3 << 30)
        print(x.read().sum())
    """
    assert run(script) == ["works", "True", "65536"]


def test_small_buffers_share_mappings_and_give_them_back():
    script = """
        def measure():
            return len(about_self("maps").splitlines()), int(about_self("statm").split()[0])

        device.set_pool_limit(0)
        mappings, pages = measure()
        buffers = [device.buffer(4) for _ in range(20_000)]
        del buffers[::2]
        print(measure()[0] - mappings < 100)
        del buffers
        print(measure()[1] - pages < 20_000)
    """
    assert run(script) == ["True", "True"]


def test_a_short_soak():
    command = [sys.executable, Path(__file__).with_name("soak.py"), "--seed", "1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_device_ends_with_its_metal_kernel():
    script = """
        import numpy as np

        def threads():
            return len(os.listdir("/proc/self/task"))

        def use(own):
            fill = am.metal_kernel("fill", [], ["y"], "y[0] = 7;", device=own)
            sizes = {"grid": (1, 1, 1), "threadgroup": (1, 1, 1)}
            print(*fill(inputs=[], output_shapes=[(1,)], output_dtypes=[np.int32], **sizes)[0])

        use(None)
        before = threads()
        use(am.Device("cpu", time_limit=99))
        while threads() > before:
            time.sleep(0.01)
    """
    assert run(script) == ["7", "7"]
