---
major_changes:
  - >-
    Nodes whose driver comes in the GPU Operator's container work, with no variable. The slices and settings come back
    after a boot and after each restart of the driver's pod, and the device plugin is told to read them. While the pod
    is not ready, the node is deferred.
minor_changes:
  - >-
    A pod that was given a whole GPU which is now in MIG mode defers its node, or is evicted with
    kubernetes_node_evict.
