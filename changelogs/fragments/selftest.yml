---
minor_changes:
  - The new playbook `selftest` tries what the simulator assumes on one idle GPU, puts the GPU back, and writes a result
    that can be shared.
