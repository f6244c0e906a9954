import pytest

from tests.programs import Earlybell


@pytest.fixture(scope="session")
def aaa_embedded(shared, tmp_path_factory):
    """OULAD's AAA-2014J, ingested with no broker."""
    folder = tmp_path_factory.mktemp("aaa")
    # Cold, so that its hash seed is not that of the runs that are compared with it.
    done = Earlybell(folder, cold=True)("ingest", shared / "data/oulad", "--course", "AAA-2014J")
    assert done.stdout.startswith("173,150 applied, 0 duplicate")
    return Earlybell(folder)
