"""The quicker of the worked examples run, print their reports and save their pictures."""

import os
from pathlib import Path

import pandas as pd
import pytest

import condex
from samples import run_python


def test_the_credit_example_runs(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "credit_risk.py"
    printed = run_python(script.read_text(), cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"})
    assert "past arrears" in printed
    assert "The riskiest applicant" in printed
    assert (tmp_path / "credit_importances.png").exists()


def test_the_pricing_example_ends_in_a_model_that_quotes(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "pricing.py"
    printed = run_python(script.read_text(), cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"})
    members = pd.read_csv(tmp_path / "members.csv")
    quotes = condex.load(tmp_path / "pricing.cdx").predict(members)
    assert quotes.sum() == pytest.approx(members["cost"].sum(), rel=0.02)
    assert "The expected cost is $" in printed
    assert (tmp_path / "pricing_effects.png").exists()
