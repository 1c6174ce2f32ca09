"""Writes the Objective-C face of the C++ classes: generator TABLE INCLUDE SOURCES CPP_HEADERS....

docs/internals/objc.md describes the table.
"""

import sys
from pathlib import Path

import enums
import header
import table
import thunks
from typing_rules import Types


def write(path: Path, text: str) -> None:
    """Leaves a file that would not change, so that it is not compiled again."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def generate(table_folder: Path, include: Path, sources: Path, *cpp_headers: Path) -> None:
    files = [
        table.read(path, path.relative_to(table_folder).parts[0])
        for path in sorted(table_folder.rglob("*.api"))
    ]
    table.merge_categories(files)
    frameworks = {
        name: [enum for folder in cpp_headers for enum in enums.read(folder / name)]
        for name in sorted({file.framework for file in files})
    }
    types = Types(files, [enum for found in frameworks.values() for enum in found])
    for name, found in frameworks.items():
        own = [file for file in files if file.framework == name]
        write(include / name / f"{name}.h", header.umbrella(name, found, own))
    for file in files:
        if file.name != file.framework:
            leads_on = f"#include <{file.framework}/{file.framework}.h>\n"
            write(include / file.framework / f"{file.name}.h", leads_on)
    for name in frameworks:
        own = [file for file in files if file.framework == name]
        write(sources / f"{name}.cpp", thunks.source(name, own, types))


if __name__ == "__main__":
    try:
        generate(*map(Path, sys.argv[1:]))
    except table.TableError as error:
        sys.exit(str(error))
