---
platforms:
  # Molecule converges these, and the tests go on from there.
  - name: ampere
    groups: [converged]
    gpus: # The three ways in which a VM fails to reset a GPU.
      - {model: a100-80gb, reset: required}
      - {model: a100-80gb, reset: unsupported}
      - {model: a100-80gb, reset: silent}
    services: [nvsm, nvidia-dcgm, dcgm]
    vars:
      mig_allow_reboot: true
      mig_layout: &pinned
        - instances:
            - {profile: 3g, start: 0, compute: [2c, 1c]}
            - {profile: 1g, start: 5}
  - name: hopper
    groups: [converged]
    gpus: [h100-80gb, h100-80gb]
    services: [nvidia-dcgm, nvidia-dcgm-exporter, slurmd, kubelet, k3s, k3s-agent, rke2-server, rke2-agent, snap.microk8s.daemon-kubelite]
    docker: true
    vars:
      mig_layout: *pinned
      gpu_slurm: false  # Its slurmd is only there for the order at boot.

  # Tests make these anew as they need them.
  - name: driverless
    gpus: [a30]
  - name: vm
    gpus:
      - {model: a100-80gb, reset: required}
      - {model: a100-80gb, reset: required, instances: [3g@0, 1g@5]}
    services: [nvsm, nvidia-dcgm]
  - name: node1
    gpus: &partitioned
      - {model: h200, instances: [3g@0, 3g@4]}
    services: [nvsm, nvidia-dcgm]
  - name: node2
    gpus: *partitioned
    services: [nvsm, nvidia-dcgm, dcgm]
  - name: node3
    gpus: *partitioned
  - name: metal
    gpus: [a100-40gb]
    services: [nvidia-persistenced, nvidia-mig-manager]
