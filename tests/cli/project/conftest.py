from pathlib import Path

import pytest


@pytest.fixture
def project(anymetal, tmp_path, monkeypatch):
    """Writes files, by their paths, into an empty repository that is the working directory."""
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write
