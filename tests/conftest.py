import importlib
import os
from pathlib import Path

import platformdirs
import pytest

# With torch_npu installed and no CANN, `import torch` fails. Device processes import it themselves.
os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"

# For the pytests that tests start. Where no bytecode is kept, each would rewrite 200 modules.
QUICK_PYTEST = "--assert=plain -p no:hypothesispytest -p no:unraisableexception"

# The longest files start first, so that no worker is left alone with one at the end. The first
# builds the samples, and is done before tests/doctor would compile them a second time.
LONGEST = (
    "plugin/test_samples.py",
    "checks/test_on_the_simulator.py",
    "examples/test_examples.py",
    "examples/test_tutorial.py",
    "samples/test_wheel.py",
    "plugin/test_watch.py",
    "plugin/test_workers.py",
    "plugin/test_collection.py",
    "plugin/test_lookahead.py",
    "plugin/test_survival.py",
)


@pytest.fixture(autouse=True, scope="session")
def own_card_locks(tmp_path_factory):
    """Keeps each test process off the cards of the others, and of real runs on this machine."""
    os.environ["OPHARNESS_LOCKS"] = str(tmp_path_factory.mktemp("locks"))


@pytest.fixture(autouse=True, scope="session")
def quick_pytests():
    os.environ["PYTEST_ADDOPTS"] = QUICK_PYTEST


@pytest.fixture
def dead_cards(monkeypatch, tmp_path):
    """A file that names a dead card. Only that one is given up on soon, so load fails no other."""
    from opharness.device.seat import Seat

    file = tmp_path / "dead"
    file.touch()
    monkeypatch.setenv("OPHARNESS_SIM_DEAD_CARDS", str(file))
    patience = property(
        lambda seat: 2 if str(seat.card.index) == file.read_text() else 60, lambda *_: None
    )
    monkeypatch.setattr(Seat, "patience_s", patience, raising=False)
    return file


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def pytest_configure():
    # pytester moves HOME, and with it the caches, which take minutes to fill.
    os.environ.setdefault("OPHARNESS_CACHE", platformdirs.user_cache_dir("opharness"))
    os.environ.setdefault("MPLCONFIGDIR", platformdirs.user_cache_dir("matplotlib"))
    # pytester forgets what its test imports, and matplotlib does not survive a second import.
    importlib.import_module("opharness.report.kernel_plots")
