"""The pytest entry point. Without --opharness it adds its options, and imports nothing more."""

import argparse
from collections.abc import Generator

import pytest

EARLY_END = pytest.StashKey[str]()  # why, or empty once the run has a record
# A branch may have a folder's name.
_FOLDER_OPTIONS = (["--opharness-reports"], ["--opharness-baseline"], ["--opharness-against"])


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("opharness", "checking and timing custom NPU ops").addoption
    add("--opharness", action="store_true", help="Check, time, record and report the suites.")
    add(
        "--opharness-watch",
        action="store_true",
        help="Run ordinary tests, and check each call that they make to your ops.",
    )
    add(
        "--opharness-device",
        choices=("auto", "npu", "sim", "cuda", "cpu"),
        default="auto",
        help="auto takes the simulator only where there is no sign of an Ascend driver or CANN.",
    )
    add("--opharness-only", choices=("correctness", "benchmark"), help="Run one half.")
    add(
        "--opharness-sweep",
        choices=("smoke", "default", "full"),
        default="default",
        help="How many cases each op gets.",
    )
    add("--opharness-seed", type=int, default=0, metavar="N", help="Seed of the inputs.")
    add("--opharness-reports", metavar="DIR", help="Where runs are kept. Default: reports.")
    add("--opharness-gate", action="store_true", help="Fail on a slowdown or lost coverage.")
    add("--opharness-baseline", metavar="DIR", help="Judge against this run, not the history.")
    add(
        "--opharness-against",
        metavar="REF",
        help="Time in turns with this git commit, and fail on a slowdown.",
    )
    add(
        "--opharness-strict",
        action="store_true",
        help="Fail on an op with no suite or no reference, and on lost coverage.",
    )
    add("--opharness-shard", type=_shard, metavar="I/N", help="Run share I of N, counting from 1.")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """pytest finds its rootdir before it knows our options, and takes their folders for tests."""
    start, given = config.invocation_params.dir, list(config.invocation_params.args)
    words: list[str] = []
    for word in map(str, given):
        if words[-1:] in _FOLDER_OPTIONS and (start / word).exists():
            words[-1] += f"={word}"
        else:
            words.append(word)
    if len(words) == len(given):
        return None
    config.stash[EARLY_END] = ""
    return pytest.main(words, config.invocation_params.plugins)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """However pytest ends before its session starts, last night's run must not stay `latest`."""
    option = early_config.known_args_namespace
    if option.opharness or option.opharness_watch:
        early_config.stash[EARLY_END] = "pytest ended before its session began. See its output."
        early_config.add_cleanup(lambda: _record_early_end(early_config))
    try:
        if option.opharness_watch and not (option.help or option.version):
            from opharness.plugin.activation import prepare_to_watch

            prepare_to_watch(early_config)  # before a conftest.py imports torch
        return (yield)
    except Exception as error:
        if EARLY_END in early_config.stash:
            early_config.stash[EARLY_END] = str(error)
        raise


def _record_early_end(config: pytest.Config) -> None:
    if error := config.stash[EARLY_END]:
        from opharness.plugin.activation import record_early_end

        record_early_end(config, error)


def pytest_configure(config: pytest.Config) -> None:
    is_on = config.option.opharness or config.option.opharness_watch
    for name in () if is_on else ("gate", "strict", "against"):
        if config.getoption(f"opharness_{name}"):
            raise pytest.UsageError(f"--opharness-{name} checks nothing alone. Add --opharness.")
    if is_on and not config.option.help:
        from opharness.plugin.activation import activate

        activate(config)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    if not (config.option.opharness or config.option.opharness_watch):
        return None
    from opharness.plugin.activation import count_cards

    return count_cards(config)


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise argparse.ArgumentTypeError(f"{text!r} is no shard. Write I/N, with I from 1 to N.")
    return int(index), int(count)
