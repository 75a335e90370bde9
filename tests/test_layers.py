"""The layers of both languages, as their imports and #includes show them.

Layers are listed from the bottom. A part may use those in lower layers, but not its neighbours.
"""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

PYTHON_LAYERS = [
    {"_typing"},
    {"_team"},
    {"_stubs"},
    {"_core"},
    {"_config"},
    {"_input"},
    {"_model"},
    {"_fit", "_nystroem", "_diagnostics", "_convert"},
    {"_estimators", "plot"},
    {"__init__", "dask", "reference"},
    {"bench"},
]
CPP_LAYERS = [
    {"base"},
    {"simd"},
    {"linalg", "objective"},
    {"data"},
    {"model"},
    {"io", "serving"},
    {"explain", "kernel", "linear", "tree"},
    {"nystroem"},
    {"bindings"},
]


def python_imports():
    """Every import counts, also inside a function or under TYPE_CHECKING."""
    package = ROOT / "python" / "condex"
    files = {}
    for path in package.rglob("*.py*"):
        if path.suffix in (".py", ".pyi"):
            parts = path.relative_to(package.parent).with_suffix("").parts
            files[".".join(parts).removesuffix(".__init__")] = path.relative_to(package)

    def modules(node):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            return [name if name in files else node.module for name in names]
        return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []

    return {
        path: {
            files[name]
            for node in ast.walk(ast.parse((package / path).read_text()))
            for name in modules(node)
            if name.partition(".")[0] == "condex"
        }
        for path in files.values()
    }


def cpp_includes():
    core = ROOT / "cpp"
    return {
        path.relative_to(core): {
            Path(name)
            for name in re.findall(r'^#\s*include "(.+)"', path.read_text(), re.MULTILINE)
            if (core / name).exists()
        }
        for path in core.rglob("*.[ch]*")
    }


def part(path):
    return Path(path.parts[0]).stem


@pytest.mark.parametrize(
    ("read", "layers"),
    [(python_imports, PYTHON_LAYERS), (cpp_includes, CPP_LAYERS)],
    ids=["python", "cpp"],
)
def test_each_part_uses_only_lower_layers(read, layers):
    height = {name: level for level, names in enumerate(layers) for name in names}
    uses = [(user, used) for user, all_used in read().items() for used in all_used]
    assert len(uses) > 100
    upward = [
        f"{user} uses {used}"
        for user, used in uses
        if part(user) != part(used) and height[part(used)] >= height[part(user)]
    ]
    assert upward == []


@pytest.mark.parametrize("read", [python_imports, cpp_includes], ids=["python", "cpp"])
def test_no_files_form_a_circle(read):
    uses = read()
    assert set(TopologicalSorter(uses).static_order()) == set(uses)


def test_the_reference_shares_no_code_with_what_it_checks():
    used = [paths for user, paths in python_imports().items() if part(user) == "reference"]
    assert set(map(part, set().union(*used))) == {"reference", "_typing"}
