import os
from pathlib import Path

import pytest
from support import ROOT, Headrace

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture
def hr(tmp_path, monkeypatch):
    """The program, working in an empty folder with a cache and scratch space of its own."""
    monkeypatch.chdir(tmp_path)
    return Headrace(tmp_path)


@pytest.fixture
def shared():
    folder = Path(os.environ.get("HEADRACE_TEST_DATA", ROOT.parent / "shared/data"))
    if not (folder / "references.json").exists():
        pytest.skip("the public data sets are absent: set HEADRACE_TEST_DATA")
    return folder
