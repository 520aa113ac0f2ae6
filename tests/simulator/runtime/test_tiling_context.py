"""An op's host functions, called through CANN's ContextBuilder."""

import json
import subprocess

import pytest

from tests.simulator.runtime.compiling import compile_against_runtime


@pytest.fixture(scope="module")
def tile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("context")
    program = compile_against_runtime("tiling_function.cpp", folder / "host")
    return lambda op_type: json.loads(subprocess.check_output([program, op_type]))


@pytest.mark.parametrize("op_type", ["ByMacro", "ByDefinition"])
def test_a_tiling_function_sees_its_call_and_leaves_its_answers(tile, op_type):
    answers, seen = tile(op_type)[:6], tile(op_type)[6:]
    assert answers == [0, "DT_BFLOAT16", 2, 16 << 20, False, 64]
    assert seen == [15, False, 9, 11, False, -4, 7, ord("N")]


def test_an_unknown_op_has_no_tiling_function(tile):
    assert tile("Other") is None
