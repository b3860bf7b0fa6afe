"""The cluster itself is what the other tests take it for."""

import pytest
from cluster import Cluster, needs_root, wait_until

pytestmark = needs_root


@pytest.mark.parametrize("ipv6", [False, True])
def test_hosts_reach_each_other_and_have_no_route_out(ipv6: bool) -> None:
    with Cluster(2, ssh=True, ipv6=ipv6, dead_bridge=True) as cluster:
        assert cluster[0].shell("hostname; ssh node1 hostname") == "node0\nnode1\n"
        assert cluster[0].shell("ip -4 route show default; ip -6 route show default") == ""
        wait_until(lambda: not cluster.leftovers())


def test_a_cut_link_and_a_filter_stop_traffic() -> None:
    with Cluster(2, ssh=True, networks=2) as cluster:

        def answers(network: int) -> bool:
            return cluster[0].run("ssh", "-oConnectTimeout=2", cluster[1].addresses[network], "true").returncode == 0

        cluster.cut(cluster[1], 1)
        assert (answers(0), answers(1)) == (True, False)
        cluster[1].filter("tcp dport 22 reject")
        assert not answers(0)


def test_nothing_outlives_its_host() -> None:
    with Cluster(2) as cluster:
        hosts = list(cluster.hosts)
        for host in hosts:
            host.shell("setsid sleep 600 >/dev/null 2>&1 &")
        wait_until(lambda: cluster.leftovers() == {"node0": ["sleep"], "node1": ["sleep"]})
        cluster.kill(hosts[1])
        wait_until(lambda: not hosts[1].processes())
    wait_until(lambda: not hosts[0].processes())
