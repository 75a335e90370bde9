"""Every example in the manual and in the docstrings runs."""

import doctest
import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot

import condex
from platforms import needs_c_compiler

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return [code for tag, code in BLOCK.findall(page.read_text()) if tag == language]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_code_blocks_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    pyplot.close("all")
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, name_of(page), "exec"), namespace)
    assert "condex" in namespace or any("condex" in repr(value) for value in namespace.values())


@needs_c_compiler
def test_the_c_pages_blocks_build_and_run(tmp_path):
    page, flats = ROOT / "docs" / "c-api.md", {"size": [50.0, 60.0], "city": ["Oslo", "Bern"]}
    model = condex.BoostingRegressor().fit(pd.DataFrame(flats), [1200, 1900])
    model.save(tmp_path / "rent.cdx")
    (snippet,), (commands,) = blocks(page, "c"), blocks(page, "sh")
    includes, statements = snippet.split("\n\n")
    shutil.copytree(ROOT / "examples" / "c", tmp_path / "examples" / "c")
    (tmp_path / "examples" / "c" / "predict.c").write_text(
        f'#include <stdio.h>\n{includes}\nint main() {{ {statements} printf("%.17g", rent); }}'
    )
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    subprocess.run(
        ["sh", "-ec", commands], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )
    printed = subprocess.check_output("./a.out", cwd=tmp_path)
    assert float(printed) == model.model_.predict_one([55.0, "Oslo"])


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_block_is_overlooked_and_commands_exist(page):
    """Shell blocks build, serve or time, which takes too long to do here."""
    text = page.read_text()
    special = {"api.md": {"pycon"}, "c-api.md": {"c"}}.get(page.name, set())
    assert {tag for tag, _ in BLOCK.findall(text)} <= {"python", "sh", "text", *special}
    tasks = re.findall(r"^  \./run (\w+)", (ROOT / ".ci" / "tasks.py").read_text(), re.MULTILINE)
    assert set(re.findall(r"\./run (\w+)", text)) <= set(tasks)
    for name in re.findall(r"\./run bench ([a-z_]+)", text):
        assert (ROOT / "bench" / f"{name}.py").exists()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_api_reference_is_current():
    made = subprocess.check_output([sys.executable, ROOT / ".ci" / "api_reference.py"], text=True)
    assert (ROOT / "docs" / "api.md").read_text() == made, "run `./run reference`"


@pytest.mark.parametrize("name", [n for n in condex.__all__ if hasattr(getattr(condex, n), "fit")])
def test_every_parameter_is_documented(name):
    estimator = getattr(condex, name)
    entries = re.findall(r"^(\w+(?:, \w+)*)(?: : .*)?$", inspect.getdoc(estimator), re.MULTILINE)
    assert set(estimator().get_params()) <= set(", ".join(entries).split(", "))


@pytest.mark.parametrize(
    "name", [n for n in condex.__all__ if ">>>" in (getattr(condex, n).__doc__ or "")]
)
def test_docstring_examples_give_what_they_show(name):
    member = getattr(condex, name)
    names = vars(importlib.import_module(member.__module__))
    example = doctest.DocTestParser().get_doctest(member.__doc__, dict(names), name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
