"""`synthsift scan` from a cold process: start-up, uploads a second, and the cost of each stage."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

from rich.console import Console
from rich.table import Table

from ops.samples import make_samples
from synthsift.cli.files import walk
from synthsift.host import usable_cores
from synthsift.metrics import STAGE_SECONDS
from synthsift.pipeline import Pipeline
from synthsift.settings import load_settings


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="benchmarks scan", description=__doc__)
    parser.add_argument("--media", type=Path, help="a file or folder; by default the sample images")
    parser.add_argument("--uploads", type=int, default=100)
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory(prefix="synthsift-bench-") as scratch:
        samples = (path for path in make_samples(Path(scratch)) if path.suffix == ".jpg")
        files = list(islice(cycle(walk([options.media]) if options.media else samples), options.uploads))
        seconds("scan", files[0])  # The first run may download and build the models.
        one = min(seconds("scan", files[0]) for _ in range(3))
        figures = {
            "--help, s": min(seconds("--help") for _ in range(3)),
            "one file from a cold process, s": one,
            "uploads a second, after the first": (len(files) - 1) / (seconds("scan", *files) - one),
            **{f"  {stage}, one at a time, mean ms": ms for stage, ms in stage_costs(files[::3]).items()},
        }
    table = Table("", "scan", title=f"{len(files)} uploads, no cache, {usable_cores()} cores")
    for name, figure in figures.items():
        table.add_row(name, f"{figure:.2f}")
    Console().print(table)


def seconds(*arguments: str | os.PathLike[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "synthsift", *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def stage_costs(files: list[Path]) -> dict[str, float]:
    def totals() -> Counter[str]:
        samples = next(iter(STAGE_SECONDS.collect())).samples
        return Counter({s.labels["stage"]: s.value for s in samples if s.name.endswith("_sum")})

    with closing(Pipeline(load_settings())) as pipeline:
        pipeline.label_file(files[0])
        before = totals()
        for path in files:
            pipeline.label_file(path)
    return {stage: 1000 * spent / len(files) for stage, spent in (totals() - before).items()}
