import pytest

from opharness.cli import main
from tests.history.nights import Nights


@pytest.fixture
def reports(tmp_path):
    return tmp_path / "reports"


@pytest.fixture
def nights(reports):
    return Nights(reports)


@pytest.fixture
def command(reports, capsys):
    """Runs an opharness command on `reports`. Gives its exit status and what it printed."""

    def run(*words):
        status = main([*map(str, words), "--reports", str(reports)])
        return status, "".join(capsys.readouterr())

    return run
