"""Errors for calls that do not suit a method, in the words of the user's own class."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any


def checked_call[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """Python would name the class in which the method happens to be written.

    If the object has `_advice(keyword, accepted)`, that says what to use in place of a keyword.
    """

    @wraps(method)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return method(*args, **kwargs)
        except TypeError:
            if not args or (fault := _fault(inspect.signature(method), args, kwargs)) is None:
                raise
        name = f"{type(args[0]).__name__}.{method.__name__}".removesuffix(".__init__")
        raise TypeError(f"{name}() {fault}")

    return call


def check_calls[Class: type](owner: Class) -> Class:
    """Applies `checked_call` to the constructor and the public methods that a class defines."""
    for name, member in vars(owner).items():
        if name.startswith("_") and name != "__init__":
            continue
        if inspect.isfunction(member):
            setattr(owner, name, checked_call(member))
        elif hasattr(member, "fn"):  # The method of one of scikit-learn's `available_if`.
            member.fn = checked_call(member.fn)
    return owner


def _fault(signature: inspect.Signature, args: Any, kwargs: dict[str, Any]) -> str | None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        advice = getattr(args[0], "_advice", lambda *_: "")
        faults = [
            f"got an unexpected keyword argument {name!r}.{advice(name, signature.parameters)}"
            for name in kwargs
            if name not in signature.parameters
        ]
        return "\nIt also ".join(faults) or f"was called wrongly: {error}"
    return None
