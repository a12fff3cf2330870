"""The manual's examples, on small tables with the names that they use."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import PROGRAM, ROOT, save

# test_guides.py runs these whole, on the data that they describe.
GUIDES = [ROOT / "docs/tutorial.md", *sorted((ROOT / "docs/how-to").glob("*.md"))]
PAGES = [ROOT / "README.md", *sorted(set((ROOT / "docs").glob("*.md")) - set(GUIDES))]
# These have tests of their own, with the servers, devices and libraries that they need.
NEEDS_MORE = re.compile(r"headrace (serve|bench) |--scheduler|client|cuda|spark|torch|add_history|mlflow")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("headrace ") and not NEEDS_MORE.search(line)]


def scripts(page):
    return [block for block in blocks(page, "python") if not NEEDS_MORE.search(block)]


@pytest.fixture
def files(hr):
    rng, rows = np.random.default_rng(0), 600
    frame = pd.DataFrame({name: rng.integers(0, 200, rows) for name in ("i1", "price", "units", "user", "friend")})
    frame = frame.assign(id=range(rows), name=rng.choice(["a", "b"], rows), host="web", day=rng.integers(1, 4, rows))
    frame = frame.assign(at=pd.date_range("2026-01-01", periods=rows, freq="h"), label=rng.integers(0, 2, rows))
    frame["churned"] = frame.label ^ (frame.units > 150)
    for folder in ("clicks", "sales", "follows", "2025", "2026", "raw", "tiny-files", "orders"):
        save(frame[1:] if folder == "2026" else frame, f"{folder}/part.parquet")
    for name in ("new.csv", "new.parquet", "march.csv", "load.csv", "today.parquet"):
        save(frame, name)
    save(pd.DataFrame({"user": range(200), "age": rng.integers(20, 70, 200)}), "users.csv")
    Path("clean.sql").write_text("FROM data WHERE price > 0")
    Path("features.sql").write_text("FROM orders JOIN users USING (user)")
    Path("machines.csv").write_text(blocks(ROOT / "docs/diagnosing.md", "csv")[0])
    hr.train("sales", target="churned")
    for name in ("live.hrm", "candidate.hrm"):
        shutil.copy("model.hrm", name)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(hr, files, page, request):
    if page.name == "sql.md":
        shutil.copytree(request.getfixturevalue("shared") / "nycflights13", ".", dirs_exist_ok=True)
        Path("delay.sql").write_text(blocks(page, "sql")[0])
    for command in commands(page):
        env = {**hr.env, "PATH": f"{PROGRAM.parent}:{hr.env['PATH']}"}
        done = subprocess.run(["bash", "-c", command], env=env, capture_output=True, text=True)
        assert done.returncode == 0, command + "\n" + done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if scripts(page)], ids=lambda page: page.name)
def test_the_python_runs(hr, files, page):
    start = "import pandas as pd\nfrom sklearn.model_selection import GridSearchCV\n"
    start += "frame = pd.read_parquet('new.parquet')\nX, y = frame[['price', 'units']], frame.churned\n"
    assert hr.python(start + "".join(scripts(page)) + "print(model.predict(frame).num_rows)") == "600"


def test_the_job_file_runs(hr, shared):
    shutil.copytree(shared / "nycflights13", ".", dirs_exist_ok=True)
    Path("delay.sql").write_text(blocks(ROOT / "docs/sql.md", "sql")[0])
    Path("job.toml").write_text(blocks(ROOT / "docs/training.md", "toml")[0])
    assert hr.json("train", "--config", "job.toml")["metrics"]["auc"] > 0.6


def test_the_options_page_is_what_make_docs_writes(hr):
    subprocess.check_call([sys.executable, ROOT / "scripts/options_page.py", PROGRAM, "options.md"])
    page = (ROOT / "docs/options.md").read_text()
    assert Path("options.md").read_text() == page
    for flag in re.findall(r"^[-o, ]{10}(--[\w-]+)", hr.run("train", "--help").stdout, re.MULTILINE):
        assert re.search(rf"^\| `(-o, )?{flag}\b[^`]*` \| \S", page, re.MULTILINE), flag


@pytest.mark.parametrize("page", PAGES + GUIDES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], path
    for path in re.findall(r'<img src="(?!https?:)([^"]*)"', page.read_text()):
        assert (page.parent / path).exists(), path
