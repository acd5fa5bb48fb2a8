---
# The hosts form the cluster as they boot. The fixture `cluster` deploys the device plugin.
platforms:
  - name: control
    conda: &programs [etcd=3.4.16, kubernetes-server=1.34.3, kubernetes-node=1.34.3]
    files: [control]
    enable: [etcd, kube-apiserver, kube-controller-manager, kube-scheduler]
  - name: node1
    <<: &worker
      groups: [workers]
      gpus:
        - {model: a100-80gb, instances: [1g@0, 1g@1, 1g@2, 1g@3, 1g@4, 1g@5, 1g@6]}
        - a100-80gb
      conda: *programs
      files: [worker]
      enable: [containerd, kubelet]
  - name: node2
    <<: *worker
scenario:
  test_sequence:
    - create
    - verify
    - destroy
