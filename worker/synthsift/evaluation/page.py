"""The report as one HTML file that loads nothing from outside."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from synthsift.evaluation import tables
from synthsift.evaluation.figures import scored
from synthsift.evaluation.outcomes import Outcome
from synthsift.evaluation.plots import EVEN_TICKS, FUSED, plots_of
from synthsift.evaluation.report import Report, Run

Thumbnail = Callable[[Path, str, float | None], bytes | None]
"""From a file, a tier and a time, to a JPEG."""

MISTAKES_SHOWN = 12
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#0072b2", "#d55e00", "#cc79a7", "#999933")


@dataclass(frozen=True)
class Mistake:
    outcome: Outcome
    t_s: float | None
    picture: str | None


def worst_mistakes(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    rising = sorted(scored(outcomes), key=lambda outcome: outcome.score() or 0)
    return {
        "Real files that were not allowed": [o for o in rising[::-1] if not o.fake and o.decision != "allow"],
        "Fakes that were allowed": [o for o in rising if o.fake and o.decision == "allow"],
    }


def render_page(report: Report, run: Run, name: str, thumbnail: Thumbnail) -> str:
    def shown(outcome: Outcome, tier: str) -> Mistake:
        t_s = max(outcome.label.frames, key=lambda frame: frame.score).t_s if outcome.label.frames else None
        picture = thumbnail(outcome.example.path, tier, t_s)
        return Mistake(outcome, t_s, base64.b64encode(picture).decode() if picture else None)

    sections = []
    for result in tables.featured_results(report):
        outcomes = run.tasks(result.tier)[result.task]
        mistakes = [
            (title, len(wrong), [shown(outcome, result.tier) for outcome in wrong[:MISTAKES_SHOWN]])
            for title, wrong in worst_mistakes(outcomes).items()
            if wrong
        ]
        sections.append(
            {
                "result": result,
                "plots": plots_of(outcomes, list(result.by_signal)),
                "tables": tables.result_tables(result, report.false_positive_rate),
                "mistakes": mistakes,
            }
        )
    signals = sorted({signal for result in report.results for signal in result.by_signal})
    colours = {signal: COLOURS[index % len(COLOURS)] for index, signal in enumerate(signals)}
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("report.html").render(
        name=name,
        report=report,
        summary=tables.summary_tables(report),
        sections=sections,
        files=tables.file_tables(report),
        colours=colours | {FUSED: "currentColor"},
        fused=FUSED,
        y_ticks=EVEN_TICKS,
    )
