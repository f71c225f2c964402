"""Twice as many uploads as the workers can label, for a long time, while their memory is watched."""

import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from ops.chaos.cluster import Cluster, total
from ops.chaos.traffic import Traffic

LIMIT_MB = 2000
GROWTH = 1.1
HEAD_START = 200


def soak(cluster: Cluster, traffic: Traffic, minutes: float) -> list[str]:
    """Returns what went wrong."""
    samples: list[list[float]] = []
    labelled, end = 0, time.monotonic() + 60 * minutes
    while time.monotonic() < end:
        labelled = sum(total(worker, "synthsift_labels_total") for worker in cluster.workers)
        traffic.send_mix(2 * labelled + HEAD_START - len(traffic.sent))
        samples.append([memory_mb(worker.process.pid) for worker in cluster.workers])
        time.sleep(1)
    print(f"in {minutes:g} minutes: offered {len(traffic.sent)}, labelled {labelled}")
    return [fault for series in zip(*samples, strict=True) for fault in judge_memory(series)]


def judge_memory(series: tuple[float, ...]) -> list[str]:
    """The first quarter is the warm-up."""
    quarter = len(series) // 4
    early, late, peak = median(series[quarter : 2 * quarter]), median(series[-quarter:]), max(series)
    print(f"worker memory: {early:.0f} MB in the second quarter, {late:.0f} in the last, {peak:.0f} at most")
    checks = {
        f"a worker took {peak:.0f} MB": peak >= LIMIT_MB,
        "a worker's memory grew": late > GROWTH * early,
    }
    return [fault for fault, found in checks.items() if found]


def memory_mb(pid: int) -> float:
    """Of a process and its descendants, with each shared page counted once."""
    with suppress(OSError, IndexError):  # A child may end meanwhile.
        process = Path("/proc", str(pid))
        own = int((process / "smaps_rollup").read_text().split("\nPss:")[1].split()[0]) * 1024 / 1e6
        children = [child for file in process.glob("task/*/children") for child in file.read_text().split()]
        return own + sum(memory_mb(int(child)) for child in children)
    return 0
