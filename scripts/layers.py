"""Checks the layers of docs/architecture.md: layers.py [ROOT].

A line that must compare a device's name says "layers: allow" and why, there or on the line before.
"""

import functools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each may include those before it. Folders in one tuple may not include each other.
LAYERS = [
    ("stdlib",),  # Some of its headers give layouts to the host too.
    ("support",),
    ("ir",),
    ("frontend",),
    ("backend",),
    ("tools",),  # For work on the compiler, so they see as much of LLVM as a back end.
    ("render",),
    ("runtime",),
    ("tile",),
    ("kernels",),
    ("array",),
    ("nn", "stark"),
    ("cli", "python", "frameworks"),
]
RANK = {layer: rank for rank, layers in enumerate(LAYERS) for layer in layers}
FACES = LAYERS[-1]
CPP = {".h", ".hpp", ".cpp", ".def", ".inc", ".mm"}

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^">]+)')
NAME = r"""["'](?:cpu|cuda|sanitize|apple)(?::\d*)?["']"""
COMPARISON = re.compile(
    rf"""[=!]=\s*{NAME} | {NAME}\s*[=!]= | \bcase\s+{NAME}
       | \bin\s*[(\[{{][^)\]}}]*{NAME}
       | (?:starts_?with|ends_?with|compare|strcmp)\([^)]*{NAME}""",
    re.VERBOSE,
)
# PyTorch's own kinds of device, and the option that chooses between Apple's limits and native ones.
OTHER_NAMES = re.compile(r"\.type\b|\blimits_?\s*[=!]=")


def layer_of(path: Path) -> str | None:
    """The folder's layer. A public header has that of its library; the rest have none."""
    top, second, *rest = path.parts
    if top == "include":
        library = Path(rest[0]).stem
        library = "array" if library in ("fft", "linalg") else library
        # render.h is the runtime's, and describes a pass to back ends too.
        return library if library in RANK and library != "render" else None
    return second if top == "src" else top


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.includes = functools.cache(self._includes)

    def files(self) -> list[Path]:
        tops = [self.root / top for top in ("include", "src", "tools", "python", "frameworks")]
        found = (path for top in tops for path in top.rglob("*"))
        return sorted(path.relative_to(self.root) for path in found if path.suffix in CPP | {".py"})

    def lines(self, path: Path) -> list[str]:
        return (self.root / path).read_text(encoding="utf-8").splitlines()

    def _includes(self, path: Path) -> list[tuple[int, str, Path | None]]:
        """The line and the spelling of each include, and the file if it is one of ours."""
        found = []
        for number, line in enumerate(self.lines(path), 1):
            if match := INCLUDE.match(line):
                folders = [path.parent, Path("src"), Path("include"), Path("python")]
                places = (Path(os.path.normpath(folder / match[1])) for folder in folders)
                own = next((place for place in places if (self.root / place).is_file()), None)
                found.append((number, match[1], own))
        return found

    def outside_headers(self, name: str, own: Path | None) -> set[str]:
        """The headers of others that one include brings in, also by way of ours."""
        if own is None:
            return {name}
        outside, seen, waiting = set(), {own}, [own]
        while waiting:
            for _, spelling, header in self.includes(waiting.pop()):
                if header is None:
                    outside.add(spelling)
                elif header not in seen:
                    seen.add(header)
                    waiting.append(header)
        return outside


def why_not_own(path: Path, header: Path) -> str | None:
    layer, other = layer_of(path), layer_of(header)
    is_public = header.parts[0] == "include"
    if path.parts[0] == "include" and not is_public:
        return "a public header includes only public ones"
    if other is None or other == layer:
        return None
    if layer is None:
        # The header that gathers all the others.
        return None if path.stem == "anymetal" else f"it is a header of '{other}'"
    if RANK.get(other, len(LAYERS)) >= RANK[layer]:
        return f"'{layer}' may include only the layers before it, and '{other}' is not one"
    if layer in FACES and not is_public and other != "support":
        return "a face uses only the public headers and src/support"
    if other == "backend" and layer != "tools" and len(header.parts) > 3:
        return "only the back ends may look into a device's folder"
    return None


def why_not_outside(path: Path, headers: set[str]) -> str | None:
    projects = {header.split("/")[0].removesuffix("-c") for header in headers if "/" in header}
    if "clang" in projects and not path.is_relative_to("src/frontend/msl"):
        return "it brings in Clang, which only src/frontend/msl may use"
    if "llvm" in projects and is_above_back_ends(path):
        return "it brings in LLVM, which nothing above the back ends may use"
    return None


def is_above_back_ends(path: Path) -> bool:
    layer = layer_of(path)
    return layer is None or RANK[layer] > RANK["tools"]


def violations(tree: Tree, path: Path) -> Iterator[tuple[int, str]]:
    layer = layer_of(path)
    if layer is not None and layer not in RANK:
        yield 1, f"'{layer}' has no place among the layers; give it one in scripts/layers.py"
        return
    for number, name, own in tree.includes(path) if path.suffix in CPP else []:
        reason = own and why_not_own(path, own)
        if reason := reason or why_not_outside(path, tree.outside_headers(name, own)):
            yield number, f"cannot include {name}: {reason}"
    if is_above_back_ends(path):
        lines = tree.lines(path)
        for number, (before, line) in enumerate(zip(["", *lines], lines), 1):
            is_allowed = "layers: allow" in before + line or OTHER_NAMES.search(line)
            if COMPARISON.search(line) and not is_allowed:
                yield number, "a device's name is compared; ask DeviceInfo for a capability"


def main() -> int:
    tree = Tree(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1])
    found = [f"{path}:{at}: {why}" for path in tree.files() for at, why in violations(tree, path)]
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
