---
argument_specs:
  main:
    short_description: Try what the simulator assumes on one real GPU
    description:
      - It serves the playbook C(slicewise.gpu.selftest), and cannot be called on its own.
      - C(mig_protect), C(mig_services) and C(gpu_exclude) apply as in the mig role.
    options:
      gpu_selftest_gpu:
        description: The GPU's index, UUID or PCI address. The playbook has no default for it.
        type: raw
      gpu_selftest_file:
        description: The result file on the controller. Blank is C(gpu-selftest.json) in the working directory.
        type: str
