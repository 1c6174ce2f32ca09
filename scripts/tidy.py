"""Runs clang-tidy on the project's C++ files: tidy.py BUILD_FOLDER [FILE...].

A file is not checked again while it, the project's headers that it includes, its flags, the checks
and clang-tidy itself are as they were when it last passed.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "anymetal-tidy"
INCLUDE = re.compile(rb'^\s*#\s*include\s*[<"]([^">]+)', re.MULTILINE)


def inputs_of(source: Path, command: str) -> list[Path]:
    """The source, and each header of ours that it may include."""
    folders = [Path(flag[2:]) for flag in shlex.split(command) if flag.startswith("-I")]
    found = {source}
    waiting = [source]
    while waiting:
        path = waiting.pop()
        for name in INCLUDE.findall(path.read_bytes()):
            for folder in [path.parent, *folders]:
                header = (folder / name.decode()).resolve()
                if header.is_file() and header not in found:
                    found.add(header)
                    waiting.append(header)
    return sorted(found)


def check(build: Path, source: Path, command: str, settings: bytes) -> bool:
    digest = hashlib.sha256(settings + command.replace(str(ROOT), "").encode())
    for path in inputs_of(source, command):
        digest.update(path.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run(
        ["clang-tidy", "--quiet", "-p", build, source], capture_output=True, text=True
    )
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main(build: Path, chosen: list[Path]) -> int:
    commands = {
        Path(entry["file"]): entry["command"]
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    sources = [
        source
        for source in commands
        if source.is_relative_to(ROOT)
        and not any(source.is_relative_to(folder) for folder in (build, sys.prefix))
        and (not chosen or any(source.is_relative_to(path) for path in chosen))
    ]
    settings = subprocess.check_output(["clang-tidy", "--version"])
    settings += (ROOT / ".clang-tidy").read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda path: check(build, path, commands[path], settings), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), [Path(name).resolve() for name in sys.argv[2:]]))
