"""report.html: one file, which needs no network."""

import json

from jinja2 import Environment, PackageLoader, StrictUndefined

from opharness.history.verdict import TONES
from opharness.report import gallery, tables
from opharness.report.contents import Contents
from opharness.report.findings import cards
from opharness.results import WrongMap
from opharness.wording import counted, shortened

_MOST_FAILURES = 100
_MOST_WARNINGS = 30
_MOST_CHANGES = 1000


def render_page(contents: Contents, most_plots: int) -> str:
    environment = Environment(
        loader=PackageLoader("opharness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        counted=counted, thousands="{:,}".format, map_image=_map_image, shortened=shortened
    )
    verdict, results, timings = contents.verdict, contents.results, contents.timings
    real = [each for each in verdict.slowdowns if not each.is_harmless]
    slower = {each.key[:2]: each.change for each in real if each.key.metric == "time"}
    changes = verdict.rows
    return environment.get_template("report.html.jinja").render(
        contents=contents,
        info=contents.info,
        verdict=verdict,
        tones=TONES,
        changes=changes[:_MOST_CHANGES],
        change_count=len(changes),
        unchanged=[each.op for each in verdict.ops if not each.changes],
        slower_cases=len({each.key[:2] for each in real}),
        slowdowns=tables.slowdowns(verdict),
        pairs=tables.pairs(verdict),
        matrix=tables.outcome_matrix(results),
        failures=cards(contents.failures, _MOST_FAILURES),
        warnings=cards(contents.warnings, _MOST_WARNINGS),
        timings=tables.timings(timings, slower),
        costs=tables.model_costs(contents.costs),
        best=tables.best_block_dims(contents.block_dims),
        unchecked=tables.unchecked(results),
        cases=tables.cases(results),
        gallery=gallery.draw(contents, most_plots),
        settings={
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in contents.info.settings.items()
            if value not in (None, {}, [])
        },
    )


def _map_image(wrong: WrongMap) -> str:
    from opharness.report.canvas import map_image  # matplotlib is slow to import

    return map_image(wrong)
