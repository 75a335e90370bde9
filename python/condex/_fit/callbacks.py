"""Iteration callbacks, which watch a fit and may stop it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from condex import _core

# Gives the model as it stands. It is valid only during the call that it is passed to.
type Snapshot = Callable[[], _core.Model]
# Takes (stage, done, total, snapshot) before each iteration, and with done equal to total after the
# last. A true answer ends the stage with the model that it has.
type Callback = Callable[[str, int, int, Snapshot | None], bool | None]

# While this is set, the thread's fits call it too.
watcher: ContextVar[Callback | None] = ContextVar("watcher", default=None)


@contextmanager
def joined(verbose: bool, *more: Callback | None) -> Iterator[Callback | None]:
    """One callback for all of these and a progress bar, or None if nobody watches."""
    with ExitStack() as stack:
        bar = stack.enter_context(_progress_bar()) if verbose else None
        callbacks = list(filter(None, (watcher.get(), bar, *more)))

        def call_all(stage: str, done: int, total: int, snapshot: Snapshot | None) -> bool:
            answers = [callback(stage, done, total, snapshot) for callback in callbacks]
            return any(answers)

        yield call_all if callbacks else None


@contextmanager
def _progress_bar() -> Iterator[Callback]:
    from tqdm.auto import tqdm

    current = None

    def show(stage: str, done: int, total: int, _: Snapshot | None) -> None:
        nonlocal current
        if stage != current:
            current = stage
            bar.set_description(stage, refresh=False)
            bar.reset(total)
        bar.total = total
        bar.update(done - bar.n)

    with tqdm(unit="step") as bar:
        yield show
