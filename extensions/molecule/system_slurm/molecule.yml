---
# node1 and login have their own slurm.conf. node2 is configless.
platforms:
  - name: head
    files: [files/site, files/head]
    enable: [munge]
  - name: login
    files: [files/site]
    enable: [munge]
  - name: node1
    groups: [gpu_nodes]
    gpus: [a100-80gb, a100-80gb]
    driver: {fresh_uuids: true}
    files: [files/site]
    enable: [munge]
    vars:
      <<: &cluster
        gpu_slurm: true
        slurm_gres_controller: head
        slurm_gres_allow_unconfined: true # Test hosts have no cgroup controllers.
        slurm_gres_clients: [login]
        slurm_gres_node_options: {Features: [lab, gpu]}
        slurm_gres_partitions:
          - {per_model: true, qos: fair}
          - {name: research, group: research, allow_accounts: [research], options: {MaxTime: "12:00:00"}}
        slurm_gres_qos:
          fair: {max_per_user: {gpu: 4, 1g.10gb: 1}, deny: true}
      mig_layout: [{gpus: [1], instances: {1g: 4}}]
  - name: node2
    groups: [gpu_nodes, research]
    gpus: [h100-80gb]
    files: [files/configless]
    enable: [munge]
    vars:
      <<: *cluster
      mig_layout: {3g: 1, 1g.10gb+me: 1, 1g: 2}
scenario:
  test_sequence:
    - create
    - prepare
    - converge
    - verify
    - destroy
