---
minor_changes:
  - The roles `mig`, `mig_teardown`, `amd_partition` and `slurm_gres` take a host through the same steps as `apply`. They
    drain first, plan again afterwards, and go back after a failure.
  - A failure in Docker's or DCGM's step, or a host that still differs after its change, now puts the devices back.
  - The new variable `gpu_wave` limits how many hosts of a batch have their services stopped at once.
  - Each boot unit has a program of its own. The first `apply` after the upgrade replaces it, and touches no GPU.
  - Modules no longer ship bytecode or change the interpreter's settings.
  - '`ansible-doc` says which modules serve the roles.'
bugfixes:
  - Variables in the `vars` of an `import_playbook` count when hosts are chosen.
  - An inventory may list `127.0.0.1`.
