"""A prediction service for a model that was fitted on a frame.

    CONDEX_MODEL=model.cdx uvicorn --app-dir examples service:app --host 127.0.0.1
    curl 127.0.0.1:8000/predict --json '{"size": 1.5, "city": "Oslo"}'

It has no authentication, so put a gateway in front of it before it listens anywhere else.
"""

import os
from typing import Any

import numpy as np
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

import condex

# By column name, with null for a missing value and ISO 8601 text for a date.
Row = dict[str, float | str | None]

model = condex.load(os.environ["CONDEX_MODEL"], n_jobs=1)
app = FastAPI(title="condex")


@app.get("/inputs")
async def inputs() -> list[str] | None:
    return model.feature_names


@app.exception_handler(ValueError)
async def refuse(_: Request, error: ValueError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, status_code=422)


# A row takes microseconds, so it is predicted on the event loop: handing it to a thread, as FastAPI
# does for a plain `def`, would take far longer.
@app.post("/predict")
async def predict(row: Row, offset: float | None = None) -> dict[str, Any]:
    return {"prediction": np.asarray(model.predict_one(row, offset=offset)).tolist()}


@app.post("/interval")
async def interval(row: Row, coverage: float = 0.9, offset: float | None = None) -> dict[str, Any]:
    """For a model that a ConditionalDistribution saved."""
    return {"interval": model.interval([row], coverage, offset=offset)[0].tolist()}
