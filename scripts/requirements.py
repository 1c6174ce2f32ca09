"""Prints what building and running anymetal requires, plus the extras named as arguments."""

import sys
import tomllib
from pathlib import Path


def main(extras: list[str]) -> None:
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    requirements = settings["build-system"]["requires"] + settings["project"]["dependencies"]
    for extra in extras:
        requirements += settings["project"]["optional-dependencies"][extra]
    print("\n".join(dict.fromkeys(requirements)))


if __name__ == "__main__":
    main(sys.argv[1:])
