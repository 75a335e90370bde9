"""Prints docs/api.md, made from the docstrings of the installed condex."""

import inspect
import re
from collections import defaultdict
from importlib import import_module

import condex

INTRODUCTION = """# API reference

This page is made from the docstrings by `./run reference`. Estimators also have scikit-learn's
`get_params`, `set_params` and, as applies, `set_output`."""
FIRST = [
    "Regressor",
    "Classifier",
    "ConditionalDistribution",
    "KernelRegressor",
    "KernelClassifier",
]
FIRST += ["BoostingRegressor", "BoostingClassifier"]
MODULES = [name for name in dir(condex) if name not in condex.__all__ and name != "reference"]
SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?$((?:\n .*)*)", re.MULTILINE)


def signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def cell(text):
    return " ".join(text.split()).replace("|", r"\|")


def anchor(heading):
    return heading.lower().replace(".", "")


def first_seen(owner, title, entries, homes):
    """Those of the (name, ...) `entries` that are new, and for the others where they stand."""
    new, repeated = [], defaultdict(list)
    for entry in entries:
        home = homes.setdefault(entry, owner)
        (new if home == owner else repeated[home]).append(entry)
    return new, [
        f"{title} as in [`{home}`](#{anchor(home)}): `{', '.join(entry[0] for entry in entries)}`."
        for home, entries in repeated.items()
    ]


def described(owner, member, homes):
    """The paragraphs of a docstring in NumPy's style, with its lists of entries as tables."""
    summary, *sections = SECTION.split(inspect.getdoc(member))
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            yield f"```pycon\n{body.strip()}\n```"
        else:
            new, references = first_seen(owner, title, ENTRY.findall(body), homes)
            rows = [f"| `{name}` | {cell(kind)} | {cell(text)} |" for name, kind, text in new]
            if rows:
                yield "\n".join([f"| {title} | Type | Meaning |", "| --- | --- | --- |", *rows])
            yield from references


def own_members(owner):
    """The public methods and properties that condex defines, rather than scikit-learn."""
    for name, member in inspect.getmembers(owner):
        function = getattr(member, "fget", member)
        if name.startswith("_") or not inspect.isroutine(function):
            continue
        if getattr(function, "__objclass__", function).__module__.startswith("condex"):
            yield name, member


def members(owner, homes):
    found = dict(own_members(owner))
    entries = [(name, inspect.getdoc(member)) for name, member in found.items()]
    new, references = first_seen(owner.__name__, "Methods", entries, homes)
    for name, _ in new:
        member = found[name]
        summary, *rest = described(owner.__name__, member, homes)
        yield f"**`{name if isinstance(member, property) else signature(name, member)}`** {summary}"
        yield from rest
    yield from references


def paragraphs():
    yield INTRODUCTION
    homes = {}
    rest = [name for name in condex.__all__ if name not in FIRST and not name.startswith("_")]
    public = {name: getattr(condex, name) for name in FIRST + rest}
    for module in MODULES:
        members_of = vars(import_module(f"condex.{module}"))
        public |= {f"{module}.{name}": members_of[name] for name in members_of["__all__"]}
    for name, member in public.items():
        yield f"## {name}"
        if member not in (condex.Model, condex.ModelFileError):  # Users construct neither.
            yield f"`condex.{signature(name, member)}`"
        yield from described(name, member, homes)
        if inspect.isclass(member):
            yield from members(member, homes)


if __name__ == "__main__":
    print("\n\n".join(paragraphs()))
