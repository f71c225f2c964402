import pytest

from tests.review.office import Office


@pytest.fixture
def office(kafka, redis_url, tmp_path):
    with Office(kafka, redis_url, tmp_path) as office:
        yield office


@pytest.fixture(scope="module")
def shared_office(kafka, redis_url, tmp_path_factory):
    with Office(kafka, redis_url, tmp_path_factory.mktemp("office")) as office:
        yield office
