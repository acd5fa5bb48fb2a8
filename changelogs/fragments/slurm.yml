---
minor_changes:
  - >-
    With gpu_slurm_reserve, apply, teardown and maintain reserve a busy Slurm node from the time at which its jobs'
    limits end, in place of a drain, and defer it at once. A later run changes it and removes the reservation.
  - The module slurm_node has the new option reserve_as, and returns empty.
  - A wait for a Slurm node's jobs that runs out says when the node will be empty.
  - >-
    A change of a Slurm node takes fewer module runs,
    and copies of slicewise.conf that are known to be current are not read again.
