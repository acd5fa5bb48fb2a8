---
minor_changes:
  - >-
    The GPU simulator is the package ``slicewise-gpusim``. Its command ``gpusim twin`` makes simulated hosts from a
    ``report.json``, on which a change can be rehearsed with the real playbooks.
  - The example ``examples/inference_node`` shows how to test a role with Molecule on simulated GPUs.
  - The simulator answers the NVML calls of ``nvidia-ctk`` and of NVIDIA's device plugin.
