"""One row of `Regressor()`'s model, beside the fastest runtimes on tuned LightGBM's model.

python bench/serving_defaults.py [--tables concrete flights] [--cache build/serving]
"""

import argparse
from pathlib import Path

import numpy as np

import condex
import peers
import tables
from serving import condex_server, race_servers
from serving_peers import forest_servers


def with_codes(frame):
    """Categories labelled by their codes, so that one array of numbers serves every runtime."""
    names = frame.select_dtypes("category")
    return frame.assign(
        **{n: frame[n].cat.rename_categories(range(len(frame[n].cat.categories))) for n in names}
    )


def race_on(table, folder):
    X, y, X_test, y_test = tables.shuffled_split(table)
    X, rows = with_codes(X), with_codes(X_test).astype(float).to_numpy()
    path = folder / f"{table}.txt"
    if not path.exists():
        peers.fit_tuned_lightgbm(X, y, classifies=False).booster_.save_model(path)
    categorical = not X.select_dtypes("category").empty
    servers = [
        condex_server(condex.Regressor().fit(X, y).model_, 1),
        *forest_servers(path, categorical),
    ]
    chosen = np.arange(1000) % len(rows)
    race_servers(f"{table}, 1 row", servers, 1, rows[chosen], y_test[chosen])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=tables.REGRESSION)
    parser.add_argument("--cache", type=Path, default="build/serving", help="for peers' models")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for name in arguments.tables:
        race_on(name, arguments.cache.resolve())
