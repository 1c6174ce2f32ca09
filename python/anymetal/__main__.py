"""Starts the `anymetal` command that the wheel holds."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Replaces this process with the command."""
    package = Path(__file__).parent
    # In a build folder the package lies under python/, beside bin/.
    root = package if (package / "bin").is_dir() else package.parents[1]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(root / "bin" / "anymetal", ["anymetal", *sys.argv[1:]])


if __name__ == "__main__":
    main()
