import pytest

from tests.report import runs


@pytest.fixture(scope="session")
def eventful(tmp_path_factory):
    return runs.eventful(tmp_path_factory.mktemp("eventful"))


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return runs.hostile(tmp_path_factory.mktemp("hostile"))
