"""Uploads a second through Kafka and one worker, the latency at half that load, and each stage's time."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from ops.run import lines
from ops.samples import make_samples
from ops.stack.kafka import Kafka
from ops.stack.triton import Triton
from ops.stack.worker import Worker
from synthsift.cli.files import walk
from synthsift.events import Label, Upload
from synthsift.host import usable_cores
from synthsift.settings import Settings, load_settings
from synthsift.stream.submit import submit
from synthsift.topics import read_from_start

BACKENDS = ["in-process", "triton"]
WARM_UP = 8


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="benchmarks stream", description=__doc__)
    parser.add_argument("--media", type=Path, help="a file or folder; by default the sample images")
    parser.add_argument("--uploads", type=int, default=100, help="for throughput; half as many for latency")
    parser.add_argument("--backend", choices=BACKENDS, action="append")
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory(prefix="synthsift-bench-") as scratch:
        folder = Path(scratch)
        if options.media:
            files = [path.resolve() for path in walk([options.media])]
        else:
            files = [path.resolve() for path in make_samples(folder / "samples") if path.suffix == ".jpg"]
        with Kafka(folder / "kafka") as kafka:
            results = {
                backend: measure(backend, kafka, files, options.uploads, folder)
                for backend in options.backend or BACKENDS
            }
    cores = usable_cores()
    table = Table("", *results, title=f"{options.uploads} uploads, no cache, {cores} cores for everything")
    for figure in next(iter(results.values())):
        table.add_row(figure, *(f"{figures[figure]:.1f}" for figures in results.values()))
    Console().print(table)


def measure(backend: str, kafka: Kafka, files: list[Path], count: int, folder: Path) -> dict[str, float]:
    with Triton(folder / "triton") if backend == "triton" else nullcontext() as triton:
        values = {
            "kafka": {"bootstrap_servers": kafka.bootstrap, "group": backend},
            "topics": {"uploads": f"{backend}.uploads", "labels": f"{backend}.labels", "partitions": 2},
            "triton": {"url": triton and triton.url},
            "sources": {"folders": sorted({str(path.parent) for path in files})},
        }
        settings = load_settings(**values)
        with (
            Worker(folder / backend, values) as worker,
            closing(read_from_start(settings.kafka, settings.topics.labels)) as consumer,
        ):
            labels = lines(consumer, [kafka, worker], {"a benchmark upload"})
            send("warm", files, WARM_UP, None, settings, labels)
            sent, labelled = send("full", files, count, None, settings, labels)
            throughput = count / (labelled.max() - sent.min())
            before = stage_totals(worker)
            sent, labelled = send("half", files, max(count // 2, 1), throughput / 2, settings, labels)
            after = stage_totals(worker)
    median, slow = np.percentile(labelled - sent, [50, 95]) * 1000
    stages = {f"  {stage}, mean ms": (after[stage] - before[stage]) * 1000 / len(sent) for stage in after}
    return {
        "uploads a second": throughput,
        "upload to label at half load, median ms": median,
        "upload to label at half load, 95th percentile ms": slow,
        **stages,
    }


def send(
    phase: str, files: list[Path], count: int, rate: float | None, settings: Settings, labels: Iterator[str]
) -> tuple[np.ndarray, np.ndarray]:
    """When each upload was handed to the producer, and when a consumer read its label."""
    sent, labelled = {}, {}
    paths = islice(cycle(files), count)
    uploads = [Upload(upload_id=f"{phase}-{number}", uri=path.as_uri()) for number, path in enumerate(paths)]
    with ThreadPoolExecutor(1) as pool:
        submitting = pool.submit(list, submit(uploads, settings, rate))
        while len(labelled) < count:
            label = Label.model_validate_json(next(labels))
            if label.error:
                raise RuntimeError(f"an error is not a result: {label.error}")
            labelled[label.upload_id] = time.time()
        submitting.result()
    with closing(read_from_start(settings.kafka, settings.topics.uploads)) as consumer:
        while not labelled.keys() <= sent.keys():
            record = next(consumer)
            sent[record.key.decode()] = record.timestamp / 1000
    return np.array([sent[name] for name in labelled]), np.array(list(labelled.values()))


def stage_totals(worker: Worker) -> dict[str, float]:
    return {s.labels["stage"]: s.value for s in worker.metrics() if s.name == "synthsift_stage_seconds_sum"}
