"""What is refused before any change, on a real cluster."""

from operator_site import SMALL, WITH_3G

BOTH = {"node1": {"mig_layout": WITH_3G}, "node2": {"mig_layout": WITH_3G}}


def refused(site, hosts, **options):
    """The summary's line for each host."""
    lines = site.run("apply", hosts, fails=True, **options).output.splitlines()
    site.assert_untouched("node1", "node2")
    return [
        next(line for line in reversed(lines) if f"{node} failed:" in line or f"{node} deferred:" in line)
        for node in hosts
    ]


def with_own(first, second):
    return {"node1": {**BOTH["node1"], **first}, "node2": {**BOTH["node2"], **second}}


def test_a_strategy_in_the_plugin_s_config_file_and_a_plugin_that_cannot_be_paused(cluster, site):
    layouts = {node: [["3g@0", "3g@4"], ["3g@0", "3g@4"]] for node in BOTH}
    cluster.reset("chart", "single", layouts=layouts, config_file=True)
    unservable, unpausable = refused(site, with_own({}, {"mig_layout": "all-1g.10gb"}))
    assert "takes one kind of slice, not 1g.10gb, 3g.40gb" in unservable
    assert "cannot be paused" in unpausable


def test_the_wrong_node_no_way_in_missing_permissions_and_another_owner(cluster, site):
    """None of these runs changes anything, so they share one cluster."""
    cluster.reset()
    stranger, both = refused(site, with_own({"kubernetes_node_name": "node2"}, {"gpu_slurm": True}))
    assert "is another machine" in stranger
    assert "both `gpu_kubernetes` and `gpu_slurm`" in both

    cluster.route.cut()
    unreachable, unset = refused(site, with_own({}, {"gpu_kubernetes": ""}))
    cluster.route.restore()
    assert "the controller can reach the cluster" in unreachable
    assert "gpu_kubernetes: true" in unset

    cluster.start_pod("on-all", {SMALL: 7}, "node2")
    rules = cluster.get("ClusterRole", "slicewise")["rules"]
    reading = [{**rule, "verbs": ["get", "list"]} for rule in rules]
    patching = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["patch"], "resourceNames": ["node2"]}
    cluster.patch("ClusterRole", "slicewise", {"rules": [*reading, patching]})
    no_patch, no_eviction = refused(site, BOTH, kubernetes_node_evict=True)
    assert "Cannot patch the node node1" in no_patch
    assert "Cannot evict default/on-all" in no_eviction
    assert "rbac.yml" in no_eviction

    cluster.add_resource_slice("node1")
    assert "DRA driver" in refused(site, {"node1": BOTH["node1"]})[0]
