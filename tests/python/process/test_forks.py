"""The child of a fork keeps what its parent made."""

import pytest

import anymetal as am
from python.process.child import run


@pytest.mark.parametrize("device_kind", ["cpu", "sanitize"])
def test_a_pool_of_forked_workers_uses_what_its_parent_made(device_kind):
    script = """
        import multiprocessing
        x = am.arange(1000, device=device)
        submitted = (x * 2).eval()
        am.submit(device)
        encoded, lazy = (x * 3).eval(), x * 4

        def total(name):
            return int(am.sum(globals()[name]))

        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(total, ["submitted", "encoded", "lazy"]))
        in_child(still_works)
    """
    assert run(script, device_kind) == [str(499500 * n) for n in (2, 3, 4)] + ["works"]


def test_forks_amid_handlers_on_new_threads():
    script = """
        def notify():
            while not done.is_set():
                device.new_queue().commands().on_completed(id).commit().wait()

        done = threading.Event()
        threads = [threading.Thread(target=notify) for _ in range(2)]
        still_works()
        for thread in threads:
            thread.start()
        for _ in range(50):
            in_child(still_works)
        done.set()
    """
    assert run(script) == ["works"] * 51


def test_a_child_has_no_cuda_once_its_parent_has_started_the_driver():
    if "cuda" not in am.devices():
        pytest.skip("needs the cuda device")
    script = """
        buffer = device.buffer(16)

        def child():
            print(am.Device().name)
            for use in (lambda: am.Device("cuda"), buffer.contents, lambda: device.buffer(16)):
                try:
                    use()
                except am.Error as error:
                    print("forked" in str(error))

        in_child(child)
        still_works()
    """
    assert run(script, "cuda") == ["cpu", "True", "True", "True", "works"]
