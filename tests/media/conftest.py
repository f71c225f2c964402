from itertools import count

import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes bytes to a new file, whose name says nothing true about them."""
    numbers = count()

    def save(data):
        path = tmp_path / f"{next(numbers)}.txt"
        path.write_bytes(data)
        return path

    return save
