import threading

import pytest

from tests.stream.rig import Rig


@pytest.fixture
def rig(kafka):
    with Rig(kafka) as rig:
        yield rig


@pytest.fixture
def gate(rig):
    """Holds an upload in the pipeline until it is set."""
    gate = threading.Event()
    yield gate
    gate.set()
