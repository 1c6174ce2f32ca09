"""The wheel's entry point. To import `anymetal` takes longer than to repeat a project's check."""

import os
import runpy


def main() -> None:
    """Runs the package's `__main__` without the package."""
    packages = os.path.dirname(os.path.dirname(__file__))
    runpy.run_path(os.path.join(packages, "anymetal", "__main__.py"), run_name="__main__")
