from pathlib import Path

import pytest
from support import table

import headrace


def test_a_workers_error_and_warning_keep_their_options(cluster):
    Path("data").mkdir()
    Path("data/a.csv").write_text("A title\n\n" + table(30_000).to_csv(index=False) + "1,2\n")
    with pytest.raises(headrace.DataError, match='pass bad_rows="skip"') as error, pytest.warns():
        headrace.train("data", "y", client=cluster.client)
    with pytest.warns(headrace.HeadraceWarning) as warnings:
        headrace.train("data", "y", client=cluster.client, bad_rows="skip", epochs=1)
    assert error.value.option == "separator"
    assert "skip_rows" in [warning.message.option for warning in warnings]
