---
minor_changes:
  - The new variable `gpu_kubernetes` and the role `kubernetes_node` reshape a Kubernetes node while the pods on its other
    slices keep running.
  - "`adopt` sets `gpu_kubernetes` on hosts that run a kubelet, and so needs access to their cluster."
  - "`mig_plan` names the fewest pods that are in the way of a layout."
bugfixes:
  - The boot units run before k3s, RKE2, MicroK8s and k0s. The first `apply` after the upgrade rewrites them, and touches
    no GPU.
