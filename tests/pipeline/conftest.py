import pytest
from distributed import Client

from support.clusters import Cluster


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    """Two real workers for the tests that leave a cluster as they found it."""
    with Cluster(tmp_path_factory.mktemp("cluster"), 2) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def shared_client(shared_cluster):
    with Client(shared_cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client
