"""Building a folder by its setup.py."""

from pathlib import Path

import pytest

from opharness.errors import UserError
from tests.build.folders import CPU, opened, write
from tests.build.loading import resolve_loads

FILES = {
    "ext/setup.py": """
from setuptools import Extension, find_packages, setup
setup(name="ext", packages=find_packages(), ext_modules=[Extension("mine.ops", ["ops.cpp"])])
""",
    "ext/ops.cpp": """
#include "../value.h"
#include "opharness/block_dim.h"
extern "C" int value() { return opharness::block_dim(VALUE); }
""",
    "ext/mine/__init__.py": "",
    "value.h": "#define VALUE 1",
}


def test_it_is_built_outside_the_folder_and_again_only_after_an_edit(tmp_path, cache, capsys):
    write(tmp_path, FILES)
    before = sorted(tmp_path.rglob("*"))
    site, library, init = resolve_loads(["ext", "mine"], tmp_path, CPU)
    assert opened(library).value() == 1 and Path(init).parent == Path(library).parent
    assert sorted(tmp_path.rglob("*")) == before
    capsys.readouterr()
    assert resolve_loads(["ext"], tmp_path, CPU) == (site, library)
    assert capsys.readouterr().err == ""

    write(tmp_path, {"value.h": "#define VALUE 2", "ext/mine/meta.py": "import torch.library"})
    _, library, init = resolve_loads(["ext"], tmp_path, CPU)
    assert opened(library).value() == 2 and Path(init).with_name("meta.py").exists()


def test_a_traceback_is_shown_to_its_end(tmp_path, cache):
    nested = "".join(f"def f{n}(): f{n + 1}()\n" for n in range(20))
    write(tmp_path, {"ext/setup.py": f"{nested}def f20(): raise OSError('no chip')\nf0()"})
    with pytest.raises(UserError, match="\n  OSError: no chip"):
        resolve_loads(["ext"], tmp_path, CPU)


def test_a_failed_build_shows_the_compilers_error(tmp_path, cache):
    write(tmp_path, {**FILES, "value.h": "#define VALUE missing"})
    with pytest.raises(UserError, match=r"(?s)failed to build.*missing.* was not declared"):
        resolve_loads(["ext"], tmp_path, CPU)
