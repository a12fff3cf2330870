import pytest


@pytest.fixture(autouse=True)
def same_folders_as_the_program(hr, monkeypatch):
    for name in ("HEADRACE_CACHE_DIR", "TMPDIR"):
        monkeypatch.setenv(name, hr.env[name])
