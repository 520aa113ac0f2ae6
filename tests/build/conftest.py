import pytest


@pytest.fixture(scope="package")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("a cache")


@pytest.fixture
def cache(shared_cache, monkeypatch):
    """Apart from the user's, but one for all these tests, so that they share the tracer."""
    monkeypatch.setenv("OPHARNESS_CACHE", str(shared_cache))
    return shared_cache
