"""What the tests of queries share."""

import pandas as pd
from support import save

JOIN = "SELECT d.*, c.size FROM data d LEFT JOIN cities c USING (city)"


def rows(hr, query, *arguments):
    return hr.json("sql", query, *arguments)["data"]


def frame_of(hr, query, *arguments):
    hr.json("sql", query, *arguments, "-o", "out.parquet")
    return pd.read_parquet("out.parquet")


def cities(size=3):
    save(pd.DataFrame({"city": ["Oslo", "Lima", "Zürich"], "size": [1, 10, size]}), "cities.csv")
    return ["--table", "cities=cities.csv"]
