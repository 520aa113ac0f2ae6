import json
from pathlib import Path

import pytest

from opharness import cli


@pytest.fixture
def command(monkeypatch, capsys):
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.setenv("OPHARNESS_SIM_CLOCK", "wall")  # which a profile has no use for
    return lambda *words: (cli.main(["profile", *map(str, words)]), capsys.readouterr())


def test_a_pytest_id_is_profiled_with_its_timeline(command, tmp_path):
    case = "suites/my_add.toml::bench-float16-1024x1024-bd2-xsnp"

    status, output = command(case, "--json", "--trace", tmp_path / "add.json")

    found = json.loads(output.out)
    assert (status, found["clock"], found["limit"]) == (0, "model", "imbalance")
    assert (found["bytes_read"], found["bytes_written"]) == (4 << 20, 2 << 20)
    assert [one["kind"] for one in found["advice"]] == ["idle_cores"]
    events = json.loads((tmp_path / "add.json").read_text())["traceEvents"]
    end_us = max(one["ts"] + one["dur"] for one in events if one["ph"] == "X")
    assert end_us == pytest.approx(found["time_us"], abs=0.01)


@pytest.mark.parametrize(
    "words, message",
    [
        (["suites/my_ad.toml::x"], "Did you mean 'suites/my_add.toml'?"),
        (["suites/my_add.toml::flot16-8x2048"], "has no case 'flot16-8x2048'. Did you mean"),
        (["suites/my_add.toml", "--trace", "no/such/folder.json"], "cannot be written"),
    ],
)
def test_bad_input_is_refused_in_words(command, words, message):
    status, output = command(*words)
    assert status == 2 and message in output.err
