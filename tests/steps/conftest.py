import shutil

import pytest

from maatml import steps
from tests.support import echo_folder

POINT = """
gates: {accuracy: 0.8}
slices: [site]
operating_point:
  objective: recall
  budget: {metric: false_positive_rate, max: 0.1}
"""


@pytest.fixture(scope="session")
def _passed(tmp_path_factory):
    folder = echo_folder(tmp_path_factory.mktemp("passed"), POINT.strip())
    run = steps.train(folder)
    assert steps.evaluate(folder, gate=True).gates.passed
    return folder, run.run_id


@pytest.fixture
def folder(_passed, tmp_path):
    """A moved copy of a folder whose one run has passed its gate."""
    return shutil.copytree(_passed[0], tmp_path / "model")


@pytest.fixture
def run_id(_passed):
    return _passed[1]
