"""libfabric's software providers between hosts: lost datagrams, and a link that is cut."""

from collections.abc import Iterator

import pytest
from cluster import Cluster, needs_root
from launchers import PREFIX, output_of
from test_ssh_faults import ENDLESS, MPIEXEC, assert_both_hosts_named, finish

pytestmark = needs_root


@pytest.fixture
def cluster() -> Iterator[Cluster]:
    with Cluster(3, ssh=True, networks=2) as made:
        yield made


def settings(provider: str, matching: str) -> dict[str, str]:
    return {"GODWIT_OFI_PROVIDER": provider, "GODWIT_MATCHING": matching, "GODWIT_INTERFACES": "eth1"}


@pytest.mark.parametrize("matching", ["library", "fabric"])
def test_the_property_holds_with_two_percent_of_datagrams_lost(cluster: Cluster, matching: str) -> None:
    for host in cluster.hosts:
        host.filter("meta l4proto udp numgen random mod 100 lt 2 counter drop")
    env = settings("udp;ofi_rxd", matching) | {"TEST_PAUSES": "1", "TEST_NODES": "012"}
    job = cluster[0].start(
        MPIEXEC, "--timeout", 280, "--host", cluster.names, PREFIX / "tests/standard_traffic", env=env
    )
    job.wait(timeout=300)
    output_of(finish(cluster, job))
    for host in cluster.hosts:
        assert "counter packets 0 " not in host.shell("nft list ruleset")


@pytest.mark.parametrize("matching", ["library", "fabric"])
@pytest.mark.parametrize("provider", ["tcp;ofi_rxm", "udp;ofi_rxd"])
def test_a_cut_link(cluster: Cluster, provider: str, matching: str) -> None:
    env = settings(provider, matching) | {"GODWIT_LINK_TIMEOUT": "4"}
    job = cluster[0].start(MPIEXEC, "--host", cluster.names, *ENDLESS, env=env)
    assert job.stdout and job.stdout.readline() == "ready\n"
    cluster.cut(cluster[2], 1)
    assert_both_hosts_named(finish(cluster, job), "node2")
