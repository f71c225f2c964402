"""One task at one tier, sliced every way that the manifest allows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from synthsift.evaluation.figures import Figures, measure, scored
from synthsift.evaluation.leak import Leak
from synthsift.evaluation.outcomes import Outcome


@dataclass(frozen=True)
class Result:
    task: str
    tier: str
    overall: Figures
    paired: Figures | None
    by_signal: dict[str, Figures]
    by_content: dict[str, Figures]
    by_source: dict[str, Figures]
    by_generator: dict[str, Figures]
    leak: Leak | None


def measure_task(task: str, tier: str, outcomes: Sequence[Outcome], rate: float, leak: Leak | None) -> Result:
    def slices(column: str, members: Sequence[Outcome]) -> dict[str, Figures]:
        parts = defaultdict(list)
        for outcome in members:
            parts[getattr(outcome.example, column)].append(outcome)
        if set(parts) == {""}:
            return {}
        return {name or "(none)": measure(parts[name], rate, task=outcomes) for name in sorted(parts)}

    signals = sorted({name for outcome in outcomes for name in outcome.label.signals})
    paired = [outcome for outcome in outcomes if outcome.example.paired]
    return Result(
        task=task,
        tier=tier,
        overall=measure(outcomes, rate),
        paired=measure(paired, rate) if paired else None,
        by_signal={name: measure(outcomes, rate, signal=name) for name in signals if scored(outcomes, name)},
        by_content=slices("content", outcomes),
        by_source=slices("source", outcomes),
        by_generator=slices("generator", [outcome for outcome in outcomes if outcome.fake]),
        leak=leak,
    )
