import base64
from datetime import datetime

from tests.stream.command import synthsift


def submit(rig, *arguments, **changes):
    return synthsift(rig.sections(**changes), "submit", *arguments)


def test_small_unlisted_files_go_inline_and_the_rest_by_uri(rig, tmp_path):
    (tmp_path / "listed").mkdir()
    files = {"small é.jpg": b"\xff\xfe", "large.jpg": bytes(800_000), "listed/a #1.jpg": b"a"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "dangling.jpg").symlink_to("absent")
    signed = "https://cdn.example/a.jpg?signature=hush"

    result = submit(rig, tmp_path, signed, sources={"folders": [f"{tmp_path}/listed"]})

    assert (result.returncode, result.stdout) == (1, f"submitted 4 to {rig.topics.uploads}\n")
    assert "dangling.jpg" in result.stderr
    assert "1 went as file:// URIs" in result.stderr
    events = {event["upload_id"].removeprefix(f"{tmp_path}/"): event for event in rig.read("uploads")}
    assert base64.b64decode(events.pop("small é.jpg")["data"], "-_") == b"\xff\xfe"
    for name in ("large.jpg", "listed/a #1.jpg"):
        assert events.pop(name)["uri"] == (tmp_path / name).as_uri()
    [(upload_id, event)] = events.items()
    assert event["uri"] == signed
    assert "hush" not in upload_id


def test_rate_spaces_the_events(rig):
    assert submit(rig, "--rate", "10", *(f"s3://b/{number}" for number in range(12))).returncode == 0
    times = sorted(datetime.fromisoformat(event["uploaded_at"]) for event in rig.read("uploads"))
    assert len(times) == 12
    assert (times[-1] - times[0]).total_seconds() > 0.9


def test_a_mistyped_path_submits_nothing(rig):
    result = submit(rig, "--rate", "10", "s3://b/a", "absent.jpg")
    assert (result.returncode, rig.read("uploads")) == (2, [])
    assert "absent.jpg does not exist" in result.stderr
