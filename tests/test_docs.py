import re
from pathlib import Path

import pytest
from processes import run_python

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_a_page_s_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python(code_of(page), env={"MPLBACKEND": "agg"}).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_demo_agrees_with_scikit_learn_on_accuracy():
    printed = run_python((ROOT / "examples/digits.py").read_text()).stdout
    ours, theirs = map(float, re.findall(r"accuracy ([\d.]+)% \+- [\d.]+%", printed))
    assert ours > 97
    assert abs(ours - theirs) < 1


def test_the_worked_example_finds_the_careless_branch_and_saves_its_plots(tmp_path):
    code = (ROOT / "examples/loans.py").read_text()
    printed = run_python(code, tmp_path, env={"MPLBACKEND": "agg"}).stdout
    assert "booster is the best that meets" in printed
    assert "branch = 'harbour'" in printed
    assert len(list(tmp_path.glob("*.png"))) == 3
