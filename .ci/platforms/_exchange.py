"""Checks that model files from another platform give the same answers here.

tests/frozen checks the other direction, wherever it runs.
"""

import shutil

from _steps import ROOT, run


def require_same_answers(folder, run_python):
    """`run_python(*arguments)` runs that platform's Python in the project's root."""
    files = folder / "models"
    shutil.rmtree(files, ignore_errors=True)
    files.mkdir()
    run_python("tests/frozen/freeze.py", (files / folder.name).relative_to(ROOT))
    run(ROOT / "run", "test", "-n0", "tests/frozen", "-k", "recorded_answers", CONDEX_FROZEN=files)
