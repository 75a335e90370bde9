"""Progress bars for the core's reports."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Progress = Callable[[str, int, int], None]

_watcher: ContextVar[Callable[[], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(check: Callable[[], None]) -> Iterator[None]:
    """This thread's fits call `check` at each report. It stops them where Ctrl-C cannot reach."""
    token = _watcher.set(check)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def progress_bar(verbose: bool) -> Iterator[Progress | None]:
    """A callback that shows (stage, done, total) on one bar, or None if nobody watches."""
    check = _watcher.get()
    if not verbose:
        yield None if check is None else lambda *_: check()
        return
    from tqdm.auto import tqdm

    current = None

    def report(stage: str, done: int, total: int) -> None:
        nonlocal current
        if check is not None:
            check()
        if stage != current:
            current = stage
            bar.set_description(stage, refresh=False)
            bar.reset(total)
        bar.total = total
        bar.update(done - bar.n)

    with tqdm(unit="step") as bar:
        yield report
