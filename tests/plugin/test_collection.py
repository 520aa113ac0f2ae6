import pytest

TWO_OPS = """
    @op("(Tensor x) -> Tensor")
    def flip_sign(x):
        return -x

    @op("(Tensor x) -> Tensor")
    def mystery(x):
        return x * 3
"""


def test_without_the_flag_nothing_heavy_is_imported_and_suites_are_left_alone(project):
    project.suite("flip_sign")
    project.write(
        "test_light.py",
        """
        import sys
        def test_light():
            ours = {name for name in sys.modules if name.startswith("opharness")}
            assert ours == {"opharness", "opharness.plugin"}
            assert not {"torch", "pandas", "pydantic"} & sys.modules.keys()
        """,
    )

    project.pytester.runpytest_subprocess().assert_outcomes(passed=1)

    assert not (project.path / "reports").exists()


def test_an_op_with_no_suite_is_inferred_or_uncovered(project):
    project.ops(TWO_OPS)
    project.write("references/flip_sign.py", "def flip_sign(x):\n    return x\n")
    project.write("test_own.py", "def test_own():\n    assert False\n")
    project.write(
        "conftest.py",
        """
        import sys
        def pytest_unconfigure():
            print("torch imported:", "torch" in sys.modules)
        """,
    )

    run = project.check()

    run.stdout.fnmatch_lines(
        [
            "verdict *uncovered *demo::mystery *`opharness init demo::mystery`*",
            "torch imported: False",
        ]
    )
    run.stdout.no_fnmatch_line("*test_own*")
    assert {one["op"] for one in project.results()} == {"demo::flip_sign"}
    rerun = next(line for line in run.outlines if line.startswith("  rerun")).split()[3:]
    project.run(*rerun).assert_outcomes(failed=1)


def test_strict_fails_an_uncovered_op_and_one_that_vanished(project):
    project.ops(TWO_OPS)
    project.suite("flip_sign")
    whole = ("--opharness-device=cpu", "--opharness-sweep=smoke", "--opharness-strict")
    assert project.run(*whole).parseoutcomes()["failed"] == 1
    project.ops(TWO_OPS.partition("\n\n")[0])

    run = project.run(*whole)

    assert run.ret == 1
    run.stdout.fnmatch_lines(["*fails: demo::mystery vanished*"])


def test_each_bad_suite_is_one_clear_collection_error(project):
    project.ops(TWO_OPS)
    project.write("references/broken.py", "import no_such_module\n")
    good = 'op = "demo::flip_sign"\nreference = "aten::neg"\n[args]\nx = "N"\n'
    project.write("suites/key.toml", good.replace("reference", "referense"))
    project.write("suites/op.toml", good.replace("flip_sign", "flip_sing"))
    project.write("suites/argument.toml", good + 'y = "N"\n')
    project.write("suites/dtype.toml", good + '[sweep]\ndtype = ["float17"]\n')
    project.write("suites/load.toml", 'load = "gone.so"\n' + good)
    project.write("suites/reference.toml", good.replace("aten::neg", "references.broken:f"))

    run = project.check()

    assert run.ret == pytest.ExitCode.INTERRUPTED
    run.assert_outcomes(errors=6)
    for name, cause in {
        "key": "referense*reference",
        "op": "flip_sing*flip_sign",
        "argument": "y",
        "dtype": "float17",
        "load": "gone.so",
        "reference": "no_such_module",
    }.items():
        run.stdout.fnmatch_lines([f"*suites/{name}.toml*{cause}*"])
    run.stdout.no_fnmatch_line("*Traceback*")
    run.stdout.no_fnmatch_line("*opharness/*.py*")
    assert project.summary().startswith("## ❌ opharness: No results, 6 errors")


def test_pytests_own_selection_works_and_two_suites_of_an_op_stay_apart(project):
    project.ops(TWO_OPS)
    project.suite("mystery")
    project.write("suites/build/other.toml", (project.path / "suites/mystery.toml").read_text())

    first = project.check("-x")
    assert (first.parseoutcomes()["failed"], first.ret) == (1, 1)
    assert [one["outcome"] for one in project.results()][:2] == ["failed", "not_run"]
    keys = [(one["op"], one["case"]) for one in project.results()]
    assert len(set(keys)) == len(keys)
    assert {case.startswith("other/") for _, case in keys} == {True, False}

    assert project.check("--lf").parseoutcomes()["failed"] == 1


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--opharness-shard=3/2", "*'3/2' is no shard*"),
        ("--opharness-baseline=nowhere", "*nowhere*"),
        ("--opharness-device=npu", "*No CANN toolkit was found*"),
        ("--opharness-device=cuda", "*has no CUDA support*"),
    ],
)
def test_a_bad_option_is_a_usage_error(project, argument, message):
    project.ops(TWO_OPS)

    run = project.run(argument)

    assert run.ret == pytest.ExitCode.USAGE_ERROR
    run.stderr.fnmatch_lines([message])
    run.stderr.no_fnmatch_line("*Traceback*")
    if "shard" not in argument:  # which pytest refuses before any plugin sees it
        assert project.summary().startswith("## ❌")


def test_an_op_that_refuses_every_probe_does_not_pass(project):
    project.ops('@op("(Tensor x) -> Tensor")\ndef shy(x):\n    raise ValueError("not today")')
    project.write("suites/shy.toml", 'op = "demo::shy"\nreference = "aten::neg"\n[args]\nx = "N"')

    run = project.check()

    assert run.ret == 1
    run.stdout.fnmatch_lines(["*unchecked  demo::shy  was judged in no case*not today"])


def test_a_reports_folder_that_exists_elsewhere_is_not_taken_for_the_project(project, tmp_path):
    project.ops(TWO_OPS)
    project.suite("flip_sign")

    run = project.check("--opharness-reports", str(tmp_path), "-n1")

    assert run.ret == 0
    assert "passed" in project.outcomes(tmp_path / "latest").values()
