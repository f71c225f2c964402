import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from PIL import Image

from tests.media_files import image_bytes, numbered_frames, picture, write_video
from tests.shared_files import SHARED, needs_shared

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/label.json").read_text())


def synthsift(*arguments, cwd=None):
    command = [sys.executable, "-m", "synthsift", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uploads")
    (folder / "inner").mkdir()
    (folder / "inner/photo \x1b[31m.jpg").write_bytes(image_bytes(picture(640, 480), "JPEG"))
    (folder / "tiny.png").write_bytes(image_bytes(picture(20, 20)))
    (folder / "flat.png").write_bytes(image_bytes(np.full((200, 200, 3), 90, np.uint8)))
    (folder / "notes.txt").write_text("not a picture")
    (folder / ".DS_Store").write_text("litter")
    write_video(folder / "clip.mp4", numbered_frames(20))
    return folder


def test_json_is_one_valid_label_a_file(folder):
    done = synthsift("scan", "--json", ".", cwd=folder)
    labels = {Path(label["upload_id"]).stem: label for label in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 0, done.stderr
    assert list(labels) == ["clip", "flat", "notes", "tiny", "photo \x1b[31m"]
    for label in labels.values():
        jsonschema.validate(label, SCHEMA)
    assert labels["notes"]["status"] == "unsupported" and labels["notes"]["decision"] is None
    assert len(labels["clip"]["frames"]) > 1 and labels["clip"]["cache"] is None
    assert {"fssf_gmm", "fssf_svm", "f2c", "semantic", "face"} <= labels["clip"]["signals"].keys()
    for name, reason in (("tiny", "too_small"), ("flat", "too_flat")):
        assert [labels[name][key] for key in ("decision", "score", "reasons")] == ["allow", None, [reason]]


def test_the_table_keeps_a_name_as_text_and_explain_draws_a_picture(folder, tmp_path):
    done = synthsift("scan", folder / "inner", "--explain", tmp_path)
    assert "\x1b" not in done.stdout and r"photo \x1b[31m.jpg" in done.stdout and "640x480" in done.stdout
    (drawn,) = tmp_path.iterdir()
    assert np.array(Image.open(drawn)).std() > 20


def test_a_damaged_file_sets_the_exit_status(tmp_path):
    (tmp_path / "cut.png").write_bytes(image_bytes(picture())[:3000])
    done = synthsift("scan", tmp_path)
    assert done.returncode == 1 and done.stdout.endswith("1 error\n")


def test_a_missing_path_is_named():
    done = synthsift("scan", "nowhere.jpg")
    assert (done.returncode, done.stderr) == (2, "synthsift: nowhere.jpg does not exist\n")


@needs_shared
def test_the_shipped_bundle_tells_published_pictures_apart():
    """Most of these were trained on: this pins the way from a file to its score, not the accuracy."""
    files = {kind: sorted((SHARED / "sample" / kind).iterdir())[::5] for kind in ("real", "fake")}
    lines = synthsift("scan", "--json", *files["real"], *files["fake"]).stdout.splitlines()
    real, fake = np.split([json.loads(line)["score"] for line in lines], [len(files["real"])])
    assert np.median(real) < 0.2 and np.median(fake) > 0.8
