---
argument_specs:
  main:
    short_description: Return a host's GPUs to whole GPUs
    description:
      - Removes the boot unit, the compute instances, the GPU instances and then the mode. A busy host is refused.
      - It has no variables of its own. It follows those of the C(mig) role for jobs, services and reboots.
    options: {}
