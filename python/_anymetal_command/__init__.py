"""The wheel's entry point. To import `anymetal` takes longer than to repeat a project's check."""

import os


def main() -> None:
    """Runs the package's `__main__` without the package, and without the imports of `runpy`."""
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "anymetal", "__main__.py")
    with open(path, "rb") as file:
        exec(file.read(), {"__name__": "__main__", "__file__": path})
