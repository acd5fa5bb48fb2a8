---
breaking_changes:
  - >-
    A Kubernetes node is held with the taint slicewise.gpu/hold and is no longer cordoned, so a cordon that an
    administrator makes during a change stays. If an alert looked for the cordon, have it look for the label
    slicewise.gpu/hold. The next apply releases a node that an earlier release left cordoned.
minor_changes:
  - >-
    rebalance serves a gang of Volcano or KAI whole or not at all, and does not count a pod that is over its queue's
    limit. Apply extensions/kubernetes/rbac.yml again for that. Until then a pass says what it cannot read, and counts
    each pod alone.
  - rebalance knows how many pods share a time-sliced slice, and names the label, taint or resource that keeps a pod away.
  - plan names a DCGM exporter on Kubernetes that cannot be paused.
bugfixes:
  - >-
    A Kubernetes node is set aside before any change if another project's device plugin serves it, if its device ids
    are no UUIDs, if the plugin has marked a device unhealthy, or if a plugin older than 0.20 would misname a slice.
  - The strategy and the device id strategy in the device plugin's config file are known before a change.
  - A Kubernetes node is released only once the labels of GPU feature discovery are back.
  - Release 36.0.0 of the Python package kubernetes, which sends no token, is refused by name.
  - The manual's Helm commands keep the installed version, and give the plugin the rights that it needs for MIG.
