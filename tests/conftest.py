from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# pynndescent compiles for minutes. One process does that while another fills numba's cache with our own kernels.
FIRST = ("tests/tasks/neighbors/test_approximate.py", "tests/tasks/", "tests/pipeline/sweep/", "tests/test_docs.py")


def pytest_collection_modifyitems(items):
    """Slow files run early, so that no process is left working alone at the end."""
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in FIRST])


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data, and may not be redistributed")
    return folder
