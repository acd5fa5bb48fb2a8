---
kubernetes_node_name: ""
kubernetes_node_kubeconfig: ""
kubernetes_node_context: ""
kubernetes_node_evict: false
kubernetes_node_pause_labels: []
kubernetes_node_timeout: 300
