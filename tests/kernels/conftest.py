import pytest


@pytest.fixture
def instantiate(device, mlx_include):
    """Compiles one instance of a kernel template from MLX's headers, as MLX's build does."""

    def build(headers, template, arguments, constants=None, **options):
        source = "".join(
            f'#include "mlx/backend/metal/kernels/{header}"\n' for header in ["utils.h", *headers]
        )
        source += f'instantiate_kernel("k", {template}, {arguments})\n'
        library = device.compile(
            source,
            include_dirs=[mlx_include],
            math_mode="safe",
            math_functions="precise",
            **options,
        )
        return library.kernel("k", constants=constants or {})

    return build
