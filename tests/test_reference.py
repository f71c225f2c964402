import json

import jsonschema
import pytest
from pydantic import ValidationError

from ops.reference import DOCS, pages
from synthsift.events import Label, Upload


@pytest.mark.parametrize("path", pages(), ids=lambda path: path.name)
def test_the_reference_is_current(path):
    assert path.read_text(encoding="utf-8") == pages()[path], "run: python -m ops.reference"


@pytest.mark.parametrize(
    ("event", "valid"),
    [
        ({"upload_id": "a", "uri": "s3://b/k", "extra": 1}, True),
        ({"upload_id": "a", "uri": None, "data": "/+8="}, True),
        ({"upload_id": "a"}, False),
        ({"upload_id": "a", "uri": "s3://b/k", "data": "AA=="}, False),
        ({"upload_id": "", "uri": "s3://b/k"}, False),
    ],
)
def test_the_upload_schema_and_the_worker_agree(event, valid):
    schema = json.loads((DOCS / "schemas/upload.json").read_text())
    assert jsonschema.Draft202012Validator(schema).is_valid(event) == valid
    if valid:
        assert Upload.model_validate_json(json.dumps(event)).upload_id == "a"
    else:
        with pytest.raises(ValidationError):
            Upload.model_validate_json(json.dumps(event))


def test_an_event_id_survives_redelivery_and_follows_the_outcome():
    first = Label(upload_id="a", decision="allow", score=0.1, model_version="m", policy_version="p")
    again = Label(
        upload_id="a", decision="allow", score=0.11, cache="exact", model_version="m", policy_version="p"
    )
    assert first.event_id == again.event_id != first.model_copy(update={"decision": "flag"}).event_id
