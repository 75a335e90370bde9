"""Progress bars for the core's reports."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int, int], None]


@contextmanager
def progress_bar(verbose: bool) -> Iterator[Progress | None]:
    """A callback that shows (stage, done, total) on one bar, or None if not verbose."""
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm

    current = None

    def report(stage: str, done: int, total: int) -> None:
        nonlocal current
        if stage != current:
            current = stage
            bar.set_description(stage, refresh=False)
            bar.reset(total)
        bar.total = total
        bar.update(done - bar.n)

    with tqdm(unit="step") as bar:
        yield report
