---
# Each test makes its hosts anew and gives them one of the configurations in sites/.
platforms:
  - name: head
    enable: [munge]
  - name: cpu1
    enable: [munge]
  - &gpu_node
    name: gpu1
    gpus: [a100-80gb, a100-80gb]
    enable: [munge]
  - <<: *gpu_node
    name: gpu2
scenario:
  test_sequence:
    - create
    - verify
    - destroy
