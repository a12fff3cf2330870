"""A scikit-learn pipeline behind FastAPI and uvicorn, as most people serve one. serving.py starts this.

usage: fastapi_peer.py TRAINING.csv TARGET PORT
"""

import sys
from typing import Any

import pandas as pd
import uvicorn
from fastapi import FastAPI
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

rows = pd.read_csv(sys.argv[1], skipinitialspace=True)
labels = rows.pop(sys.argv[2])
pipeline = make_pipeline(
    make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    ),
    LogisticRegression(max_iter=1000),
).fit(rows, labels)
app = FastAPI()


async def predict(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    chances = pipeline.predict_proba(pd.DataFrame(records))[:, 1]
    return [{"prediction": pipeline.classes_[int(chance > 0.5)], "probability": float(chance)} for chance in chances]


app.post("/predict/linear")(predict)

if __name__ == "__main__":
    uvicorn.run(
        "fastapi_peer:app", port=int(sys.argv[3]), workers=2, log_level="warning", timeout_worker_healthcheck=60
    )
