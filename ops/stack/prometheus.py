"""Prometheus, from Debian, with the shipped rules."""

import json
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ops.stack.install import program
from ops.stack.server import HOST, Server, http_status

RULES = Path(__file__).parents[1] / "monitoring" / "rules.yml"


class Prometheus(Server):
    """Scrapes each second. `jobs` maps a job's name to its port."""

    def __init__(self, folder: Path, jobs: Mapping[str, int]) -> None:
        super().__init__(folder)
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [
                {"job_name": job, "static_configs": [{"targets": [f"{HOST}:{port}"]}]}
                for job, port in jobs.items()
            ],
        }
        (self.folder / "prometheus.yml").write_text(json.dumps(config))
        self.command = [
            program("prometheus", "prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={HOST}:{self.port}",
        ]

    def is_ready(self) -> bool:
        return http_status(self.port, "/-/ready") == 200

    def query(self, promql: str) -> list[dict[str, Any]]:
        with closing(HTTPConnection(HOST, self.port, timeout=30)) as connection:
            connection.request("GET", f"/api/v1/query?query={quote(promql)}")
            answer = json.load(connection.getresponse())
        if answer["status"] != "success":
            raise ValueError(f"{answer['error']} in {promql}")
        return list(answer["data"]["result"])
