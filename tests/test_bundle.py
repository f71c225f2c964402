import json
import shutil

import pytest

from synthsift.bundle import DEFAULT_FOLDER, HEADS, MANIFEST, Bundle
from synthsift.errors import SynthsiftError


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DEFAULT_FOLDER, tmp_path / "bundle")


def test_a_changed_file_is_refused(folder):
    (folder / HEADS).write_bytes((folder / HEADS).read_bytes()[:-1] + b"\x01")
    with pytest.raises(SynthsiftError, match=f"{HEADS} does not match its checksum"):
        Bundle.open(folder)


def test_a_later_format_is_refused(folder):
    (folder / MANIFEST).write_text(json.dumps(json.loads((folder / MANIFEST).read_text()) | {"format": 3}))
    with pytest.raises(SynthsiftError, match="not a bundle that this release can open"):
        Bundle.open(folder)


def test_a_new_calibration_is_a_new_version_on_the_same_networks(folder):
    shipped = Bundle.open()
    calibration = shipped.calibration.model_copy(deep=True)
    calibration.generated.offset += 1
    Bundle.seal(folder, calibration)
    assert Bundle.open(folder).version != shipped.version
    assert Bundle.open(folder).networks_version == shipped.networks_version
