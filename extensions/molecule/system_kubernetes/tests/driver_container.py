"""A worker whose simulated driver lies only under the root of a pod, as the GPU Operator installs it by default."""

import cluster_objects as objects
from lab.commands import wait_until
from operator_site import PLUGIN_LABEL

ROOT = "/run/nvidia/driver"
PROBED = "/run/nvidia/validations/.driver-ctr-ready"
DRIVER, PLUGIN = "nvidia-driver-daemonset", "nvidia-device-plugin-daemonset"

_TAKE_OFF_THE_HOST = """
set -e
mkdir -p /opt/driver-image/bin /opt/driver-image/lib64 /etc/systemd/system/lab-driver.service.d
cd /opt/driver-image
mv /usr/lib/libnvidia-ml.so* lib64
mv /usr/bin/nvidia-smi bin
ln -s usr/lib lib
[ ! -d /usr/lib64 ] || cp -a /usr/lib64/. lib64
rm -r /dev/nvidia*
printf '[Service]\\nExecStart=/bin/sh -c "rm -r /dev/nvidia*"\\n' >/etc/systemd/system/lab-driver.service.d/nodes.conf
systemctl enable --now mount-driver-root
"""
_DRIVER_POD = "cd /run/nvidia; trap 'rm lab-pod-runs; sleep 1; exit 0' TERM; touch lab-pod-runs; sleep 999999 & wait"
# The real plugin waits for the operator's validator too. This one is as early as can be.
_PLUGIN_POD = f"trap 'exit 0' TERM; until [ -f {PROBED} ]; do sleep 0.1; done; exec nvidia-device-plugin"


class DriverContainer:
    """Each of its pods, and the first after a boot, waits for `let_start`."""

    def __init__(self, cluster, host):
        self.cluster, self.host = cluster, host
        host.run(_TAKE_OFF_THE_HOST)
        cluster.label(host.name, objects.node_labels("operator", "mixed", {}))
        variables = [{"name": "MIG_STRATEGY", "value": "mixed"}, {"name": "NVIDIA_DEV_ROOT", "value": ROOT}]
        paths = [*objects.DRIVER_PATHS, "/var/lib/kubelet/device-plugins"]
        cluster.apply(
            objects.operand(DRIVER, "driver", _pod("nvidia-driver-ctr", _DRIVER_POD, [])),
            objects.operand(PLUGIN, "device-plugin", _pod("nvidia-device-plugin", _PLUGIN_POD, paths, env=variables)),
        )

    def let_start(self):
        self.host.run("mkdir -p /run/nvidia; touch /run/nvidia/lab-may-start")
        wait_until(lambda: self.host.exists(PROBED), "the driver", 120)

    def delete_pod(self):
        """With the plugin paused, as the operator's driver manager does."""
        node = self.host.name
        self.host.run("rm /run/nvidia/lab-may-start")
        self.cluster.label(node, {PLUGIN_LABEL: "paused-for-driver-upgrade"})
        wait_until(lambda: PLUGIN not in self.cluster.components(node), "the plugin to end", 90)
        self.cluster.delete("Pod", self.cluster.components(node)[DRIVER]["metadata"]["name"], objects.OPERATOR)
        wait_until(lambda: not self.host.output(f"ls -A {ROOT}"), "the root to be unmounted", 90)
        self.cluster.label(node, {PLUGIN_LABEL: "true"})


def _pod(name, script, paths, **container):
    spec = objects.pod_spec(name, ["sh", "-c", script], [*paths, "/run/nvidia"], **container)
    spec["containers"][0]["volumeMounts"][-1]["mountPropagation"] = "HostToContainer"
    spec["volumes"][-1]["hostPath"]["type"] = "DirectoryOrCreate"
    return spec
