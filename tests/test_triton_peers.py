"""The benchmark's Triton peers compute what PyTorch does, in Triton's interpreter."""

import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is published for Linux only")
def test_the_peers_match_pytorch(pytestconfig):
    # Triton chooses its interpreter when it is first imported, so this needs a process of its own.
    path = os.pathsep.join([str(pytestconfig.rootpath), *sys.path])
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": path}
    subprocess.run([sys.executable, __file__], env=environment, check=True)


if __name__ == "__main__":
    import numpy as np
    import torch
    from bench import operations
    from bench.peers import triton_examples
    from bench.peers.triton_kernels import PEERS
    from examples.kernels import delta_rule

    for operation in [
        *operations.row_wise(9, "float32"),
        operations.matmul(272, "float16"),
        operations.attention(1, 2, 256, "float16"),
    ]:
        function, tunings = PEERS[operation.name]
        inputs = operation.inputs("cpu")
        expected = operation.pytorch(*(x.double() for x in inputs))
        for tuning in tunings[0], tunings[-1]:
            error = (function(*inputs, **tuning) - expected).norm() / expected.norm()
            assert error < operation.tolerance, (operation.title, tuning, error)

    given = delta_rule.inputs(np.random.default_rng(0), 2, 64, 16, 16, np.float32)
    result = triton_examples.delta_rule(*map(torch.from_numpy, given), chunk=32, columns=16)
    np.testing.assert_allclose(result, delta_rule.reference(*given), atol=1e-5)
    x = torch.randint(0, 256, (512,), dtype=torch.uint8)
    assert triton_examples.histogram(x, 64, 3).tolist() == x.bincount(minlength=256).tolist()
    assert torch.equal(triton_examples.add(x / 2, x / 4, 128), x * 0.75)
