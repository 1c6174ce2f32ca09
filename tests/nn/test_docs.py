import re
from pathlib import Path


def test_the_manual_runs(capsys):
    text = (Path(__file__).parents[2] / "docs" / "nn.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", text)
