"""The zoo's faults that opharness and three other kinds of test find, and their false alarms."""

import argparse
import re
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

from opharness.cache import section
from opharness.device.faults import DeviceFault, ProcessLost
from opharness.device.protocol import job
from opharness.runner.case_runner import CaseRunner
from opharness.runner.project import JOBS, Options, Project
from opharness.suite.sweep.all_cases import all_cases

sys.path.insert(0, str(Path(__file__).with_name("zoo")))
from catalogue import specimens, write_project

PEERS = {"assertRtolEqual": "vendor", "six shapes": "careful", "opcheck": "opcheck"}


def by_opharness(project, suite):
    """The first failure of a default sweep, or None. Each op starts in fresh processes."""
    project.supervisor.replace()
    runner = CaseRunner(project)
    for case in all_cases(suite):
        if case.kind == "correctness" and (result := runner.run(suite, case)).outcome == "failed":
            error = result.errors[0]
            if error.check in ("harness", "suite"):
                sys.exit(f"{suite.op.name} {error.message}\n{dict(error.details).get('trace', '')}")
            return f"{error.check}: {case.id} {error.message}"
    return None


def by_peer(project, suite, peer):
    """A peer has no sanitizer, as on a card, but a crash, a device error or a hang counts."""
    # A failure is confirmed in a fresh process: an earlier op's stray write may have caused it.
    for _ in range(2):
        try:
            verdict = project.supervisor.call(job(JOBS.verdict, peer, suite), limit_s=suite.timeout)
        except (ProcessLost, DeviceFault) as error:
            verdict = str(error)
        if verdict is None:
            break
        project.supervisor.replace()
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true", help="every op, not every tenth")
    parser.add_argument("-k", help="the ops whose names match this regular expression")
    parser.add_argument("--device", default="sim", choices=["sim", "cpu"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--no-twins", action="store_true", help="they take most of the time")
    parser.add_argument("-v", "--verbose", action="store_true", help="say what was found")
    args = parser.parse_args()

    chosen = [one for one in specimens() if re.search(args.k or "", one.op)]
    chosen = chosen if args.all or args.k else chosen[::10]
    chosen = [one for one in chosen if args.device == "sim" or not one.needs_streams]
    root = section("zoo") / args.device  # a fixed place, so that the build is cached
    shutil.rmtree(root / "pyops", ignore_errors=True)  # it may have files that the zoo has not
    write_project(root, chosen)
    peers = {} if args.no_peers else PEERS
    columns = ["opharness", *peers]
    found, alarms, started = Counter(), Counter(), time.monotonic()

    def row(label, cells):
        print(f"{label:40}" + "".join(f"{cell:22}" for cell in cells).rstrip(), flush=True)

    row("", columns)
    with Project(root, Options(device=args.device, seed=args.seed)) as project:
        project.jobs = "peers:PeerJobs"
        paths = [one.path(root, twin) for one in chosen for twin in (False, True)]
        paths = paths[::2] if args.no_twins else paths
        bound = {path: project.suite(path) for path in paths}
        theirs = {}
        for name, peer in peers.items():  # each in a process of its own, as its imports are slow
            project.supervisor.replace()
            theirs[name] = {path: by_peer(project, bound[path], peer) for path in paths}

        def verdicts(path):
            ours = {"opharness": by_opharness(project, bound[path])}
            return ours | {name: theirs[name][path] for name in peers}

        for specimen in chosen:
            faulty = verdicts(specimen.path(root))
            twin = {} if args.no_twins else verdicts(specimen.path(root, twin=True))
            # A test that fails the twin too has found nothing.
            hits = [name for name in columns if faulty[name] and not twin.get(name)]
            found.update((specimen.language, name) for name in hits)
            alarms.update(name for name in twin if twin[name])
            cells = dict.fromkeys(hits, "found") | {n: "FALSE ALARM" for n in twin if twin[n]}
            if "opharness" in hits:
                cells["opharness"] = faulty["opharness"].partition(":")[0]
            row(specimen.op, [cells.get(name, "-") for name in columns])
            for text in (faulty["opharness"], *twin.values()) if args.verbose else ():
                if text:
                    print(f"    {text.splitlines()[0][:200]}")

    print()
    for language, total in Counter(one.language for one in chosen).items():
        row(f"found in {language}", [f"{found[language, name]} of {total}" for name in columns])
    if not args.no_twins:
        row("false alarms on the twins", [f"{alarms[name]} of {len(chosen)}" for name in columns])
    print(f"{project.target.kind}, seed {args.seed}, {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
