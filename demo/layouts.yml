---
# The demo's inventory. run.py adds each host's connection to its simulated GPUs.
all:
  vars:
    mig_services: []
    mig_persist: false
    gpu_settings_persist: false
  hosts:
    teach01: # 2 x A100 80GB
      mig_layout:
        - instances: {1g: max}
        - gpus: [1]
          instances: {3g: 1, 1g: max}
    train01: # 2 x H200
      mig_layout:
        - gpus: [0]
          instances:
            - {profile: 4g, start: 0, compute: [2c, 2c]}
            - {profile: 3g, name: chat}
        - gpus: [1]
          mig: false
      gpu_settings: {persistence: true, power_limit_w: 600}
    infer01: # A30, L40S (which has no MIG) and RTX PRO 6000
      mig_layout: all-balanced
