"""The type stubs say what the built extension has: its names, parameters and defaults.

mypy's stubtest cannot see the parameters of pybind11's functions, which stand only in the first
line of their docstrings.
"""

import ast
import inspect
import re
from pathlib import Path
from types import WrapperDescriptorType

import pytest

from condex import _core

PACKAGE = Path(__file__).parents[1] / "python" / "condex"
STUBS = [PACKAGE / "_core.pyi", *sorted((PACKAGE / "_stubs").glob("*.pyi"))]
REQUIRED = inspect.Parameter.empty


def declarations(body):
    """Those that should exist at run time, by name."""
    found = {}
    for node in body:
        if isinstance(node, ast.AnnAssign):
            found[node.target.id] = node
        elif isinstance(node, ast.FunctionDef):
            found.setdefault(node.name, node)  # A property's getter comes before its setter.
        elif isinstance(node, ast.ClassDef) and "TypedDict" not in map(ast.unparse, node.bases):
            found[node.name] = node
    return {name: node for name, node in found.items() if not re.match("_[^_]", name)}


def parameters(function):
    """Each one's kind, name and default. Callers cannot see a positional-only one's name."""
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults + args.kw_defaults
    return [
        (
            "keyword" if arg in args.kwonlyargs else "positional",
            None if arg in args.posonlyargs or re.fullmatch(r"arg\d+", arg.arg) else arg.arg,
            REQUIRED if default is None else ast.literal_eval(default),
        )
        for arg, default in zip(positional + args.kwonlyargs, defaults, strict=True)
        if arg.arg != "self"
    ]


def built_parameters(function):
    if text := getattr(function, "__text_signature__", None):
        text = text.replace("$", "")[1:-1]
    else:
        text = re.match(r"\w+\((.*)\) -> ", function.__doc__)[1]
        text = re.sub(r"= \[.*?\]", "= ...", text)  # A list as a default.
        while re.search(r"\[[^][]*\]", text):
            text = re.sub(r"\[[^][]*\]", "", text)
        text = re.sub(r"= <.*?>", "= ...", text)  # A default that is no literal.
        text = re.sub(r": [^,=]*", " ", text)  # A type.
        text = re.sub(r"= -?inf\b|= nan\b", "= ...", text)
    return parameters(ast.parse(f"def f({text}): ...").body[0])


def differences(body, owner):
    declared = declarations(body)
    built = {
        name
        for name, value in vars(owner).items()
        if (not name.startswith("_") and type(value) is not owner)
        or (name == "__init__" and inspect.isroutine(value) and " -> " in (value.__doc__ or ""))
    }
    if hasattr(owner, "__members__"):
        built -= {"__init__", "name", "value"}
    for name in sorted(built - set(declared)):
        yield f"{owner.__name__}.{name} has no stub"
    for name, node in declared.items():
        where = f"{owner.__name__}.{name}"
        if not hasattr(owner, name):
            yield f"{where} is only in the stubs"
        elif isinstance(node, ast.ClassDef):
            yield from differences(node.body, getattr(owner, name))
        elif isinstance(node, ast.FunctionDef):
            yield from (f"{where} {fault}" for fault in function_differences(node, owner))


def function_differences(node, owner):
    value = inspect.getattr_static(owner, node.name)
    decorators = set(map(ast.unparse, node.decorator_list))
    for kind in (property, staticmethod):
        if isinstance(value, kind) != (kind.__name__ in decorators):
            yield f"is a {kind.__name__} on one side only"
    # A slot that was filled through CPython's own API tells nothing of its parameters.
    if isinstance(value, property | WrapperDescriptorType):
        return
    stub, built = parameters(node), built_parameters(getattr(owner, node.name))
    # A stub may write `...` for a default, so that its value is stated in one place.
    if len(stub) != len(built) or not all(
        ours == theirs or (ours == (*theirs[:2], ...) and theirs[2] is not REQUIRED)
        for ours, theirs in zip(stub, built, strict=True)
    ):
        yield f"takes {built}, but its stub takes {stub}"


def drift(edit=str):
    source = "\n".join(path.read_text() for path in STUBS)
    return list(differences(ast.parse(edit(source)).body, _core))


def test_the_stubs_match_the_extension():
    assert drift() == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def kernel_geometry(", "def geometry(", "kernel_geometry has no stub"),
        ("def describe_terms(", "def terms(", "Model.terms is only in the stubs"),
        ("models: Sequence[Model]", "parts: Sequence[Model]", "Model.combine takes"),
        ("def to_bytes(self)", "def to_bytes(self, level: int)", "Model.to_bytes takes"),
        ("Indices | None = None", "Indices | None = 0", "transform takes"),
        ("offset: Any = None", "offset: Any", "predict_one takes"),
    ],
)
def test_drift_is_noticed(old, new, message):
    assert any(message in fault for fault in drift(lambda source: source.replace(old, new)))
