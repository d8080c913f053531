import pytest

from tests.support import maatml


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """The example, as the working folder."""
    maatml("init", tmp_path / "shop", "--example", "agent")
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path / "shop"
