"""Every example in the manual and in the docstrings runs."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

import condex

ROOT = Path(__file__).parent.parent
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if PYTHON_BLOCK.search(p.read_text())], ids=name_of
)
def test_code_blocks_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {}
    for block in PYTHON_BLOCK.findall(page.read_text()):
        exec(compile(block, name_of(page), "exec"), namespace)
    assert "condex" in namespace or any("condex" in repr(value) for value in namespace.values())


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "name", [n for n in condex.__all__ if ">>>" in (getattr(condex, n).__doc__ or "")]
)
def test_docstring_examples_give_what_they_show(name):
    member = getattr(condex, name)
    names = vars(importlib.import_module(member.__module__))
    example = doctest.DocTestParser().get_doctest(member.__doc__, dict(names), name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
