"""Errors and warnings spell options as keywords, from the engine's data."""

import pickle
import re
from pathlib import Path

import pytest
from support import save, table

import headrace


@pytest.mark.parametrize(
    ("call", "option", "words"),
    [
        (lambda: headrace.train(table(), "y", cache_size="lots"), "cache_size", 'cache_size=: "lots" is not allowed'),
        (lambda: headrace.train(table(), "y", refit="no"), "refit", "refit is True or False"),
        (lambda: headrace.train(table(), "city", task="binary"), "task", 'task="binary": the target'),
        (lambda: headrace.train(table(), "y", param={"l2": -1}), "param", 'param["l2"]: "-1" is not allowed'),
        (
            lambda: headrace.train(table().assign(**{"it's, y": table().y}), "y"),
            "drop",
            'Pass drop="it\'s, y". If it really is known when you predict, pass allow_leak=True.',
        ),
        (lambda: headrace.train(target="y"), None, "headrace.train() needs DATA\n  help(headrace.train) shows how"),
        (lambda: headrace.train("--memory 1GiB.csv", "y"), None, "--memory 1GiB.csv"),
        (lambda: headrace.serve(headrace.train(table(), "y"), tls_cert="a.pem"), "tls_cert", "tls_cert= and tls_key="),
    ],
)
def test_an_error_names_its_keyword(call, option, words):
    with pytest.raises(headrace.Error, match=re.escape(words)) as caught:
        call()
    assert pickle.loads(pickle.dumps(caught.value)).option == option


def test_mentions_survive_in_an_error_that_wraps_another():
    model = headrace.train(table(), "y")
    save(table(3).assign(x=["1", "2", "three"]), "new.csv")
    with pytest.raises(headrace.DataError, match=r'pass null= to call it missing.*pass bad_rows="skip"'):
        model.predict("new.csv")


def test_a_warning_from_the_cache_names_its_keyword_and_the_report_has_plain_text():
    Path("data.csv").write_text("A title\n\n" + table().to_csv(index=False))
    for _ in range(2):
        with pytest.warns(headrace.HeadraceWarning, match="pass skip_rows=") as caught:
            model = headrace.train("data.csv", "y")
        assert caught[0].message.option == "skip_rows"
        assert model.report.warnings[0].message.endswith("pass --skip-rows.")
