---
platforms:
  - name: head
    files: [../system_slurm/files/site]
    enable: [munge]
  - name: node1
    gpus: [h100-80gb]
    # Whatever keeps a UUID through a change, or through going back, is then wrong.
    driver: {fresh_uuids: true}
    docker: true
    files: [amd, files, ../system_containers/files, ../system_slurm/files/site]
    enable: [munge, amdsim, gpuagent, amd-metrics-exporter]
    repositories:
      toolkit/stable/deb/{arch}: ../system_containers/packages
      cuda/debian13/x86_64: ../system_monitoring/packages
      cuda/debian13/sbsa: ../system_monitoring/packages
    vars:
      ansible_python_interpreter: /usr/local/bin/amdsim-python
      gpu_containers: true
      container_runtime_repository_url: "{{ lab_repository_url }}/toolkit"
      container_runtime_repository_key_url: "{{ lab_repository_url }}/gpgkey"
      gpu_dcgm: true
      dcgm_repository: "{{ lab_repository_url }}/cuda"
      dcgm_repository_key: "{{ lab_repository_url }}/gpgkey"
      dcgm_groups:
        - {name: everything, devices: all}
      gpu_slurm: true
      gpu_slurm_timeout: 120
      slurm_gres_controller: head
      slurm_gres_allow_unconfined: true
# The tests converge, since the first run is made with the last release and the next under a job.
scenario:
  test_sequence: [create, prepare, verify, destroy]
