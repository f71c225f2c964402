import json
import subprocess
import sys

import numpy as np
from PIL import Image


def synthsift(*arguments):
    command = [sys.executable, "-m", "synthsift", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_evaluate_measures_the_scores_that_scan_gives(tmp_path):
    rng = np.random.default_rng(0)
    for name, side in (("a.png", 8), ("b.png", 128)):
        Image.fromarray(rng.integers(0, 256, (side, side, 3), np.uint8)).resize((256, 256)).save(
            tmp_path / name
        )
    Image.new("RGB", (256, 256)).save(tmp_path / "flat.png")
    scanned = synthsift("scan", "--json", tmp_path / "a.png", tmp_path / "b.png").splitlines()
    low, high = sorted(map(json.loads, scanned), key=lambda label: label["score"])
    manifest, settings = tmp_path / "manifest.csv", tmp_path / "settings.toml"
    manifest.write_text(
        f"file,label\n{low['upload_id']},real\n{high['upload_id']},fake\nflat.png,real\ngone,fake\n"
    )
    settings.write_text(f"[policy]\nimage_review = 0\nimage_flag = {(low['score'] + high['score']) / 2}\n")

    report = json.loads(synthsift("evaluate", manifest, "--json", "--work", tmp_path, "--config", settings))

    overall = report["results"][0]["overall"]
    assert [overall[name]["value"] for name in ("auc", "reals_reviewed", "fakes_flagged")] == [1, 1, 1]
    assert [missing["reason"] for missing in report["unscored"]] == ["too_flat", "fetch_failed"]
