"""The deployment's files, parsed."""

import json
import os
import re
from pathlib import Path
from unittest.mock import patch

import yaml

from synthsift.settings import load_settings

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "ops/monitoring"
DASHBOARD = json.loads((MONITORING / "grafana/dashboards/synthsift.json").read_text(encoding="utf-8"))


def read_yaml(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


RULES = [rule for group in read_yaml(MONITORING / "rules.yml")["groups"] for rule in group["rules"]]


def instructions(stage, keyword):
    """The arguments of each such instruction in one stage of the Dockerfile."""
    text = (ROOT / "Dockerfile").read_text(encoding="utf-8").replace("\\\n", "")
    body = text.split(f" AS {stage}\n")[1].split("\nFROM ")[0]
    return re.findall(rf"^{keyword} (.*)", body, re.MULTILINE)


def settings_in_image(variables):
    """What synthsift makes of the image's variables with these on top. A misspelt one raises."""
    image = dict(pair.split("=") for line in instructions("worker", "ENV") for pair in line.split())
    with patch.dict(os.environ, image | variables, clear=True):
        return load_settings()
