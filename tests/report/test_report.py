import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import CHROMIUM, Browser
from support import save, table

HOSTILE = "<script>"
IMAGE = "<img src=nothing.png onerror=console.error(1)>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    opened = Browser(tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()


@pytest.fixture
def data(hr):
    frame = table(3000).rename(columns={"x": HOSTILE}).replace("Lima", IMAGE)
    frame["at"] = pd.date_range("2026-01-01", periods=len(frame), freq="h")
    frame.loc[1500, HOSTILE] = 40
    return save(frame, "data.csv")


def text_of(browser, path):
    """What a page shows, once it has proved quiet, offline and no wider than a phone."""
    for width in (1200, 380):
        browser.open(path, width)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        assert browser.complaints() == []
        assert browser.requests() == [Path(path).resolve().as_uri()]
    assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
    assert not re.search(r"\b(nan|inf)\b", Path(path).read_text())
    return browser.evaluate("document.body.textContent")


def test_the_browser_would_notice_an_error_or_a_request(hr, browser):
    Path("bad.html").write_text(IMAGE)
    browser.open("bad.html")
    assert browser.complaints() and len(browser.requests()) == 2


@pytest.mark.parametrize(
    ("options", "titles"),
    [
        (["--target", "y"], ["Learning curve", "ROC", "Precision and recall", "Calibration", "Importance", "--refit"]),
        (["--target", "city", "--model", "mlp", "--epochs", 3], ["Learning curve", "Classes", IMAGE]),
        (["--target", HOSTILE, "--model", "trees"], ["Learning curve", "Residuals", "validation"]),
        (["--model", "kmeans", "--param", "k=3"], ["Cluster sizes"]),
        (["--model", "pca"], ["Explained variance"]),
    ],
)
def test_train(hr, browser, data, options, titles):
    hr.json("train", data, *options, "--report", "report.html")
    text = text_of(browser, "report.html")
    titles = [*titles, "Verdict", "Stages over time", "Memory", "Cache", *([HOSTILE] * ("--target" in options))]
    assert [title for title in titles if title not in text] == []


@pytest.mark.parametrize(
    ("command", "titles"),
    [
        (["evaluate", "model.hrm", "data.csv", "--by", "city"], ["ROC", "By city"]),
        (["describe", "data.csv", "--target", "y"], ["Correlations", "explains of y"]),
        (["anomalies", "data.csv", "-o", "out.csv"], ["The most unusual rows", "1,501"]),
        (["anomalies", "data.csv", "--method", "seasonal", "--by", "city", "-o", "out.csv"], ["expected", "city = "]),
    ],
)
def test_the_other_commands(hr, browser, data, command, titles):
    hr.train(data)
    hr.json(*command, "--report", "report.html")
    text = text_of(browser, "report.html")
    assert [title for title in [*titles, HOSTILE, "Verdict"] if title not in text] == []
    assert IMAGE[:20] in text or command[0] == "anomalies"


def test_the_drawn_roc_curve_encloses_the_auc(hr, browser, data):
    auc = hr.train(data, "--report", "report.html")["metrics"]["auc"]
    browser.open("report.html")
    x, y = np.array(
        browser.evaluate("""{
            const title = [...document.querySelectorAll('h3')].find(each => each.textContent == 'ROC');
            const line = [...title.parentNode.querySelectorAll('path')].pop(), length = line.getTotalLength();
            Array.from({length: 2001}, (_, i) => line.getPointAtLength(length * i / 2000)).map(at => [at.x, at.y]);
        }""")
    ).T
    assert np.trapezoid((y - y[0]) / (y[-1] - y[0]), (x - x[0]) / (x[-1] - x[0])) == pytest.approx(auc, abs=0.005)


def test_a_notebook_shows_the_same(hr, data):
    script = """
        import headrace, html, sys
        model = headrace.train(sys.argv[1], "y", report="report.html")
        assert model._repr_html_() in open("report.html").read() and "ROC" in model._repr_html_()
        page = headrace.describe(sys.argv[1])._repr_html_()
        assert "<script>" not in page and "<script>" in html.unescape(page)
        assert "<svg" in model.inspect()._repr_html_()
        print(headrace.plan(sys.argv[1], "y")._repr_html_())
    """
    assert hr.python(script, data) == "None"


def test_a_bad_place_is_refused_before_any_work(hr, data):
    before = data.read_bytes()
    assert "does not end in .html" in hr.fails(2, "train", data, "--target", "y", "--report", "notes.txt")
    assert "one of the input files" in hr.fails(2, "train", data, "--target", "y", "--report", data)
    assert hr.run("train", data, "--target", "y", "--report", "data.csv/report.html").returncode == 2
    assert data.read_bytes() == before and not Path("model.hrm").exists()
