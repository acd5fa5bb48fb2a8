---
release_summary: >-
  The playbook advise says which layouts to have, and maintain takes a fleet through a driver upgrade. Kubernetes nodes
  work with the GPU Operator's driver container. Run apply once after the upgrade. It renews the boot units and touches
  no GPU.
major_changes:
  - The playbook maintain runs a site's tasks on hosts that are closed and idle, reboots them if asked, and brings their
    slices, settings and followers back. It has an AWX template.
minor_changes:
  - mig_layout - the option persist stores the result for the next boot in the same module run.
  - A MIG mode and ECC now share one reboot on the way back too.
bugfixes:
  - A connection that is lost in any step of a change now fails the host, whichever participant takes that step.
  - A Kubernetes node that its scheduler's plan found busy could have its slices changed without a drain.
breaking_changes:
  - A PCI address in mig_protect or amd_partition_protect is now refused. It was taken for a slice's name, and protected
    nothing. Give the GPU's UUID.
