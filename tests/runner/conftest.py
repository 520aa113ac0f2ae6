import pytest

from opharness import report
from opharness.device import process
from opharness.runner import project
from opharness.runner.project import Options, Project
from opharness.runner.record import Terms
from opharness.runner.run import Run
from tests.runner.repository import Repository


@pytest.fixture
def repository(tmp_path, monkeypatch):
    made = Repository(tmp_path / "repository")
    made.edit()
    monkeypatch.chdir(made.root)
    monkeypatch.syspath_prepend(made.root / "src")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # edits come faster than mtimes tell
    return made


@pytest.fixture
def night(repository, monkeypatch):
    """Runs the benchmarks. A test's runs share one import of torch, and draw nothing."""

    class Shared(process.ForkServer):
        greeted = False

        def prepare(self, target, jobs):
            if not self.greeted:
                super().prepare(target, jobs)
            self.greeted = True

        def close(self):
            pass

    server = Shared(repository.root)
    monkeypatch.setattr(project, "ForkServer", lambda root: server)
    monkeypatch.setattr(report, "write_report", lambda run, verdict: run)

    def run(device="sim", **terms):
        terms = Terms(repository.root / "reports", gate=True, only="benchmark", **terms)
        run = Run(Project(repository.root, Options(device)), terms)
        try:
            return run.complete(run.plan.every_benchmark()).verdict
        finally:
            run.close()

    yield run
    process.ForkServer.close(server)
