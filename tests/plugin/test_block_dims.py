OPS = """
@op("(Tensor x, int? block_dim) -> Tensor")
def slow_by_default(x, block_dim):
    time.sleep(0.001 if block_dim else 0.03)
    return -x
"""


def test_the_terminal_holds_the_best_block_dim_against_an_own_choice_that_is_not_listed(project):
    project.ops(OPS)
    benchmark = "block_dim = [8]\n[timing]\nbudget = 0.3\n[[benchmark]]\nN = 40"
    project.suite("slow_by_default", sweep=benchmark)

    run = project.run("--opharness-device=cpu", "--opharness-only=benchmark")

    run.assert_outcomes(passed=2)
    run.stdout.fnmatch_lines(
        [
            "demo::slow_by_default * ms  bench-float32-N40-????",
            "blockDim   demo::slow* takes * ms at its own choice, and * at 8: *× as fast*",
            "blockDim   `opharness block-dims` exports*",
        ]
    )
