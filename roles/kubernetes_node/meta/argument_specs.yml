---
argument_specs:
  main:
    short_description: Reshape the GPUs of a Kubernetes node while its other pods keep running
    description:
      - Taints the node and pauses NVIDIA's device plugin while the devices change, and confirms what the node offers
        afterwards. C(gpu_max_unavailable) limits how many nodes are tainted at once.
      - Alone, it restarts a plugin whose list of devices is out of date, and releases a node that a killed run held.
    options:
      kubernetes_node_name:
        description: The host's name in the cluster. The default is found from the host's own names.
        type: str
        default: ""
      kubernetes_node_kubeconfig:
        description: A kubeconfig on the controller. The default comes from the environment, or is C(~/.kube/config).
        type: str
        default: ""
      kubernetes_node_context:
        description: The context to use. The default is the kubeconfig's current one.
        type: str
        default: ""
      kubernetes_node_evict:
        description: Whether the pods in the way of a change, or of a reboot that it needs, are evicted.
        type: bool
        default: false
      kubernetes_node_pause_labels:
        description: Node labels to pause besides the GPU Operator's. Each must be V(true) on the node.
        type: raw
        default: []
      kubernetes_node_timeout:
        description: Seconds to wait for the plugin to stop or to come back, for a disruption budget, or for evicted pods.
        type: raw
        default: 300
