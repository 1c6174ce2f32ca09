"""The files and folders that the internals' pages and the sources' comments name exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
TOPS = ["bench", "cmake", "docs", "examples", "frameworks", "include", "python"]
TOPS += ["scripts", "src", "stdlib", "tests", "tools"]
SOURCES = (".h", ".hpp", ".cpp", ".mm", ".metal", ".def", ".py")

FROM_THE_ROOT = re.compile(rf"(?<![\w/.<-])(?:{'|'.join(TOPS)})/[\w/.+-]*[\w/](?![\w*{{])")
FILE_OR_FOLDER = re.compile(
    rf"`(?!build/|dist/|_)([\w/]+(?:/|{'|'.join(map(re.escape, SOURCES))}))`"
)

PATHS = [path for top in TOPS for path in (ROOT / top, *(ROOT / top).rglob("*"))]
LISTING = "".join(f"/{path.relative_to(ROOT)}{'/' * path.is_dir()}\n" for path in PATHS)


def is_missing(name):
    """A name may leave out the first folders, and the suffix of a header and its source."""
    return not any(f"/{name}{ending}" in LISTING for ending in ("\n", "/\n", "."))


def missing_in(texts, *patterns):
    found = ((path, name) for path, text in texts for p in patterns for name in p.findall(text))
    return [f"{path.relative_to(ROOT)}: {name}" for path, name in found if is_missing(name)]


def test_the_pages():
    pages = [ROOT / "docs/architecture.md", *ROOT.glob("docs/internals/*.md")]
    texts = [(page, page.read_text()) for page in pages]
    assert missing_in(texts, FROM_THE_ROOT, FILE_OR_FOLDER) == []


def test_the_comments():
    sources = [
        path for path in PATHS if path.suffix in SOURCES and not path.is_relative_to(ROOT / "tests")
    ]
    texts = [(path, "\n".join(re.findall(r"// .*", path.read_text()))) for path in sources]
    assert missing_in(texts, FROM_THE_ROOT) == []


def test_a_stale_path_is_found():
    text = "`src/ir/kernel.h`, `ir/kernel.h`, `src/ir/kernel`, `src/ir/gone.h` and `gone/`"
    found = missing_in([(ROOT / "page.md", text)], FROM_THE_ROOT, FILE_OR_FOLDER)
    assert set(found) == {"page.md: src/ir/gone.h", "page.md: gone/"}
