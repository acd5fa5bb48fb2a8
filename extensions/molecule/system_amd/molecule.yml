---
platforms:
  - name: instinct
    docker: true
    files: [host]
    enable: [amdsim, gpuagent, amd-metrics-exporter]
    vars:
      ansible_python_interpreter: /usr/local/bin/amdsim-python
      amd_partition_layout:
        - compute: CPX
        - {gpus: [1], compute: DPX}
scenario:
  test_sequence:
    - create
    - prepare
    - converge
    - idempotence
    - verify
    - destroy
