import pytest

from tests.programs import Earlybell


@pytest.fixture(scope="session")
def aaa_embedded(shared, tmp_path_factory):
    """OULAD's AAA-2014J, ingested with no broker."""
    earlybell = Earlybell(tmp_path_factory.mktemp("aaa"))
    done = earlybell("ingest", shared / "data/oulad", "--course", "AAA-2014J")
    assert done.stdout.startswith("173,150 applied, 0 duplicate")
    return earlybell
