"""Labels as lines of a table, printed as they come."""

import sys
from typing import TYPE_CHECKING

import typer

from synthsift.host import printable

if TYPE_CHECKING:
    from synthsift.events import Label

COLOURS = {"allow": "green", "review": "yellow", "flag": "red", "error": "magenta", "unsupported": "blue"}
LINE = "{} {:<12} {:>5}  {:<17} {}"


class LabelTable:
    def __init__(self) -> None:
        self._header = LINE.format(f"{'DECISION':<11}", "FINDING", "SCORE", "MEDIA", "FILE") + "\n"

    def row(self, label: "Label") -> str:
        outcome = label.decision or label.status
        first = typer.style(f"{outcome:<11}", COLOURS[outcome]) if sys.stdout.isatty() else f"{outcome:<11}"
        score = "-" if label.score is None else f"{label.score:.3f}"
        name = printable(f"{label.upload_id}  ({note})" if (note := _note(label)) else label.upload_id)
        header, self._header = self._header, ""
        return header + LINE.format(first, label.finding or "-", score, _media(label), name)


def _media(label: "Label") -> str:
    if label.media is None:
        return "-"
    length = f" {label.media.duration_s:.1f} s" if label.media.duration_s else ""
    return f"{label.media.width}x{label.media.height}{length}"


def _note(label: "Label") -> str:
    if label.error:
        return label.error.message
    if label.finding == "declared_ai" and label.provenance:
        claims = [claim for claim in label.provenance.claims if claim.declares == label.provenance.declares]
        return "declared by " + ", ".join(dict.fromkeys(claim.by or claim.source for claim in claims))
    if label.finding == "inconclusive":
        return ", ".join(label.reasons).replace("_", " ")
    return ""
