"""Which files `anymetal check` finds in a folder."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from cli.project.reports import kernel, kernels, skipped


def checked(report):
    return sorted(file["file"] for file in report["files"])


@pytest.mark.parametrize("seed", range(12))
def test_ignores_what_git_does(anymetal, project, seed):
    draw = random.Random(seed)
    folders = ["", "a/", "b/", "a/b/", "a/a/", "b/a b/", "a/b/a/"]
    names = ["a.metal", "b.metal", "#c.metal"]
    parts = ["a", "b", "*", "**", "?", "[a-b]", "[!a]*", "*.metal", "a.metal", "\\#*", "a b"]

    def pattern():
        body = "/".join(draw.choices(parts, k=draw.randint(1, 3)))
        return draw.choice(["", "", "!", "/", "!/"]) + body + draw.choice(["", "", "/", "  "])

    project({folder + name: "" for folder in folders for name in names})
    for folder in draw.sample(folders, 3):
        project({folder + ".gitignore": "".join(pattern() + "\r\n" for _ in range(3))})
    project({"z/keep.metal": "", "z/.gitignore": "!*\n"})
    shutil.rmtree(".git")
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".git/info/exclude").write_text("a/a/b.metal\n")
    listed = subprocess.check_output(["git", "ls-files", "-oz", "--exclude-standard"], text=True)
    wanted = sorted(name for name in listed.split("\0") if name.endswith(".metal"))
    assert checked(anymetal.json("check .", status=0 if wanted else 1)) == wanted
    if inner := [name for name in wanted if name.startswith("a/")]:
        assert checked(anymetal.json("check a")) == inner


def test_what_is_asked_for_is_checked_though_ignored(anymetal, project):
    project({".gitignore": "build/\n*.metal\n", "build/a.metal": kernel("a"), "b.metal": kernel()})
    assert kernels(anymetal.json("check build b.metal")) == ["a", "k"]


def test_leaves_out_installed_packages(anymetal, project):
    marks = ["env/pyvenv.cfg", "conda/conda-meta/history", "target/CACHEDIR.TAG"]
    bad = ["env", "conda", "target", "node_modules", ".git"]
    project({**dict.fromkeys(marks, ""), **{f"{name}/x.metal": "oops" for name in bad}})
    project({"._a.metal": b"\0\5\26\7", ".hidden/A.METAL": kernel()})
    assert checked(anymetal.json("check")) == [".hidden/A.METAL"]


def test_links(anymetal, project, tmp_path):
    project({"src/real.metal": kernel(), "../outside/far.metal": kernel("far")})
    links = {
        "src/up": "..",
        "loop.metal": "loop.metal",
        "alias.metal": "src/real.metal",
        "far.metal": "../outside/far.metal",
        "elsewhere": tmp_path / "outside",
    }
    for link, target in links.items():
        os.symlink(target, link)
    os.mkfifo("pipe.metal")
    report = anymetal.json("check .")
    assert checked(report) == ["far.metal", "src/real.metal"]
    assert sorted(skipped(report)) == [("elsewhere", 0), ("loop.metal", 0), ("pipe.metal", 0)]


def test_many_files(anymetal, project):
    project({f"{i % 50}/{i}.{('py', 'h', 'txt')[i % 3]}": "x = 1\n" for i in range(5000)})
    project({"49/k.metal": kernel()})
    assert checked(anymetal.json("check .")) == ["49/k.metal"]


def test_a_folder_without_metal_does_not_pass(anymetal, project):
    project({"a.py": "print('kernel void')"})
    assert "there is no Metal source in ." in anymetal("check", status=1).stderr
    assert "cannot read missing" in anymetal("check missing", status=1).stderr


def test_a_name_that_is_not_utf8(anymetal, project):
    project({os.fsdecode(b"caf\xe9.metal"): kernel(value="oops")})
    for _ in range(2):
        assert "oops" in anymetal.json("check", status=1)["errors"][0]["message"]
