"""The quicker of the worked examples runs, prints its report and saves its picture."""

import os
from pathlib import Path

from samples import run_python


def test_the_credit_example_runs(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "credit_risk.py"
    printed = run_python(script.read_text(), cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"})
    assert "past arrears" in printed
    assert "The riskiest applicant" in printed
    assert (tmp_path / "credit_importances.png").exists()
