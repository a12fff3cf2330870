"""Default trees on public tables, against LightGBM 4.7.

LightGBM had a rate of 0.05 and stopped early on a tenth of the rows. Its NDCG is from its default 100 rounds.
"""

import numpy as np
import pandas as pd
import pytest
from support import save

CLAIMS = ["--drop", "IDpol", "--exposure", "Exposure"]


def scores(hr, folder, target, *options, model="trees"):
    options = ["--model", model, "--test", folder / "test.parquet", *options]
    return hr.train(folder / "train.parquet", *options, target=target)["metrics"]


def test_claim_counts_have_lightgbms_deviance(hr, shared):
    assert scores(hr, shared / "tables/fremtpl2", "ClaimNb", *CLAIMS)["deviance"] <= 1.005 * 0.29927


def test_monotone_claim_counts_have_lightgbms_deviance_and_never_fall(hr, shared):
    folder = shared / "tables/fremtpl2"
    assert scores(hr, folder, "ClaimNb", *CLAIMS, "--monotone", "BonusMalus=+")["deviance"] <= 1.005 * 0.30069
    rows, values = pd.read_parquet(folder / "test.parquet").sample(300, random_state=0), np.arange(45, 235)
    asked = rows.loc[rows.index.repeat(len(values))].assign(BonusMalus=np.tile(values, len(rows)))
    rises = np.diff(hr.predict(save(asked, "sweep.parquet")).prediction.to_numpy().reshape(len(rows), -1))
    assert rises.min() >= 0 and rises.sum(axis=1).min() > 0


def test_quantiles_of_house_prices_have_lightgbms_pinball_loss(hr, shared):
    found = scores(hr, shared / "tables/california", "MedHouseVal", "--loss", "quantile:0.1,0.5,0.9")
    assert found["pinball"] <= 1.005 * 0.09686


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_an_interval_of_90_percent_holds_88_to_92_percent_of_house_prices(hr, shared, model):
    folder = shared / "tables/california"
    scores(hr, folder, "MedHouseVal", model=model)
    got = hr.predict(folder / "test.parquet", "--interval", 0.9, "--keep", "MedHouseVal")
    assert 0.88 <= got.MedHouseVal.between(got.lower, got.upper).mean() <= 0.92


def test_proteins_are_ranked_as_well_as_by_lambdarank(hr, shared):
    options = ["--task", "ranking", "--group", "BLOCK_ID", "--drop", "EXAMPLE_ID"]
    assert scores(hr, shared / "tables/protein", "target", *options)["ndcg"] >= 0.87447 - 0.01
