import pytest


@pytest.fixture
def store_url(database_url):
    """These tests begin with no tables."""
    return database_url
