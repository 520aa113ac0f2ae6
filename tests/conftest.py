import os

import platformdirs
import pytest

# With torch_npu installed and no CANN, `import torch` fails. Device processes import it themselves.
os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"


@pytest.fixture(autouse=True, scope="session")
def own_card_locks(tmp_path_factory):
    """Keeps each test process off the cards of the others, and of real runs on this machine."""
    os.environ["OPHARNESS_LOCKS"] = str(tmp_path_factory.mktemp("locks"))


def pytest_configure():
    # pytester moves HOME, and with it the caches, which take minutes to fill.
    os.environ.setdefault("OPHARNESS_CACHE", platformdirs.user_cache_dir("opharness"))
    os.environ.setdefault("MPLCONFIGDIR", platformdirs.user_cache_dir("matplotlib"))
