"""Starts the `anymetal` command that the wheel holds."""

import os
import signal
import sys


def main() -> None:
    """Replaces this process with the command."""
    package = os.path.dirname(os.path.abspath(__file__))
    # In a build folder the package lies under python/, beside bin/.
    root = package if os.path.isdir(f"{package}/bin") else f"{package}/../.."
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(f"{root}/bin/anymetal", ["anymetal", *sys.argv[1:]])


if __name__ == "__main__":
    main()
