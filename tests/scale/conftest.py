import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def shop():
    """A frame with every kind of column, and a target that depends on all of them."""
    rng, rows = np.random.default_rng(0), 2400
    store, size = rng.integers(0, 300, rows), rng.integers(1, 4, rows)
    frame = pd.DataFrame(
        {
            "price": rng.normal(size=rows),
            "stock": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows)),
            # Sorted, so that no partition sees every level, and the first sees only missing ones.
            "region": np.repeat([None, "north", "south", "west"], rows // 4),
            "store": [f"s{number}" for number in store],
            "size": pd.Categorical(10 * size),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
        },
        index=np.arange(rows) * 3,
    )
    mean = np.sin(2 * frame.price) + (frame.region == "south") + np.sin(store) + size / 2
    return frame, mean + frame.stock.fillna(1) + rng.normal(0, 0.3, rows)
