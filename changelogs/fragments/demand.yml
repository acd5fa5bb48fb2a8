---
minor_changes:
  - The new layout key `on_demand` and the playbook `rebalance` reshape idle slices for the jobs that wait in Slurm, in
    Kubernetes or in `mig_waiting`. A systemd timer and an AWX template come with it.
  - A Slurm node that follows demand gets a placeholder node, so that jobs can wait for a type that it does not have yet.
  - "`slurm_node` has the new option `only_idle`."
  - "`capacity` leaves out the GPUs that follow demand."
