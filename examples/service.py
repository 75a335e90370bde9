"""A prediction service for a model that was fitted on a frame.

    CONDEX_MODEL=model.cdx uvicorn --app-dir examples service:app --host 127.0.0.1
    curl 127.0.0.1:8000/predict --json '{"size": 1.5, "city": "Oslo"}'

It has no authentication, so put a gateway in front of it before it listens anywhere else.
"""

import os
from typing import Any

import numpy as np
from fastapi import FastAPI, HTTPException

import condex

model = condex.load(os.environ["CONDEX_MODEL"], n_jobs=1)
app = FastAPI(title="condex")


@app.get("/inputs")
async def inputs() -> list[str] | None:
    return model.feature_names


# A row takes microseconds, so it is predicted on the event loop: handing it to a thread, as FastAPI
# does for a plain `def`, would take far longer.
@app.post("/predict")
async def predict(
    row: dict[str, float | str | None], offset: float | None = None
) -> dict[str, Any]:
    """One row by column name, with null for a missing value."""
    try:
        prediction = model.predict_one(row, offset=offset)
    except ValueError as error:
        raise HTTPException(status_code=422, detail=str(error)) from None
    return {"prediction": np.asarray(prediction).tolist()}
