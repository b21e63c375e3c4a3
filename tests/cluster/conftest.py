import pytest

from tests.helpers.s3 import s3_server


@pytest.fixture(scope="module")
def bucket():
    with s3_server() as bucket:
        yield bucket
