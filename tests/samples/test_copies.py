"""The wheel ships copies of files that live elsewhere in the repository."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "opharness/samples"


@pytest.mark.parametrize(
    "path",
    [
        "suites/my_add.toml",
        "suites/my_matmul_leakyrelu.toml",
        "references/my_add.py",
        "references/matmul_leakyrelu.py",
    ],
)
def test_init_gives_users_what_this_repository_runs(path):
    assert (SAMPLES / path).read_text() == (ROOT / path).read_text()


def test_the_sample_has_the_current_block_dim_header():
    copy = SAMPLES / "cpp_extension/csrc/host/opharness/block_dim.h"
    assert copy.read_text() == (ROOT / "opharness/include/opharness/block_dim.h").read_text()
