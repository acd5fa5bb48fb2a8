release_summary: >-
  Hosts remember their schedulers and their changes, so a run is safe with a switch or a file left out, and any run can be
  undone. The collection follows the source of today's NVIDIA drivers, and runs with Slurm 26.05. Run ``apply`` once after
  the upgrade. It renews the boot units and touches no GPU.
breaking_changes:
  - >-
    A playbook or role no longer changes the devices of a host whose GPUs Slurm or a kubelet hands out while that
    scheduler's switch is unset. Give such hosts ``gpu_slurm: true`` or ``gpu_kubernetes: true``, or ``false`` where you
    drain them yourself.
  - A host with a stored layout is refused while ``nvidia-mig-manager.service`` is enabled. Disable that unit.
  - >-
    A host of which the inventory wants nothing is ``unmanaged`` in the summary and in ``report.json``, where it was
    ``unchanged`` or ``converged``. ``gpu_fail_on_drift`` fails if nothing was checked, or if a host has a boot unit that
    the inventory does not account for. Give the check every inventory file.
  - >-
    More Slurm nodes without confinement are refused, since a job's number could mean another device. Set
    ``TaskPlugin=task/cgroup`` and ``ConstrainDevices=yes``, or ``slurm_gres_allow_unconfined: true``.
  - A Slurm drain that is not on record is no longer released, whatever its reason says. Resume such a node with ``scontrol``.
  - A host is refused if a variable in ``gpu-adopted.yml`` hides one that you wrote. Remove one of the two.
  - >-
    ``capacity`` and ``fit_capacity`` give entries only for the GPUs that change. Add them to the end of ``mig_layout``,
    and do not replace it.
  - >-
    The rollback file and ``gpu_previous_layouts`` give AMD's modes as ``amd_partition_override``. Earlier files and
    artifacts still work. Change a script that reads ``amd_partition_layout`` from them.
  - >-
    A twin refuses a fact cache, and inventories outside its folder. Make the twin again, and copy your layout files into
    its folder.
  - The playbook ``monitoring`` refuses a ``--limit`` that leaves out every monitoring server. Add the server to it.
minor_changes:
  - >-
    Each host keeps a history of its changes. A run prints its id and the command that undoes it, and ``rollback`` takes
    ``gpu_rollback_run``. The report shows each host's last change.
  - CDI specs and DCGM follow every change of slices or modes, through any playbook, role or module, with no switch.
  - '``rebalance`` backs off from a host whose change failed, and counts only slices that the scheduler can give out.'
  - Summaries name the named slices that go, and what has changed on a host that is deferred or has failed.
  - >-
    ``gpu_facts`` returns each card's ``serial``, each device's ``memory_used_mib``, ``dead_gpus`` and ``last_change``. A
    dead GPU keeps its row and address in the report, where it has ``dead: true`` and no devices.
  - >-
    AWX can undo a run by its id, and the import makes teams that can read a workflow's plan. Import the templates again,
    and add the Galaxy setting from the manual.
  - A run warns when it does not verify the Kubernetes server, or when a boot would undo what a module has changed.
  - Runs make fewer calls to the driver.
bugfixes:
  - Going back, the rollback file and the file of ``capacity`` touch only the GPUs that the run changed, and each GPU goes back by itself.
  - A power limit that was set without persistence can be put back.
  - >-
    Slices and settings outlast a reboot of ours and a killed ``selftest``, whoever made them. They stay on record until
    they are back, and a host is said to be as it was only after reading it back.
  - A CDI name gives its own slice or nothing, also after a kill. A GPU that is dead at boot no longer costs the others their names.
  - A boot gives a layout or a setting only to the model that it was stored for.
  - An entry of ``mig_protect`` that all but names a slice that would go is refused.
  - A pending ECC mode that is not wanted is cancelled before the reset for a MIG mode.
  - '``adopt`` keeps other hosts, your edits and earlier backups.'
  - A Slurm node that a health check has drained stays drained.
  - Our apt sources no longer clash with NVIDIA's own. Run the roles ``dcgm`` and ``container_runtime`` once to mend them.
  - >-
    A destroy that the driver refuses as "in use" is tried again for five seconds. If the refusal lasts, only that GPU is
    busy, and finished GPUs stay.
  - A host with the driver's libraries and no card is passed over, and an RTX PRO in graphics mode is named.
  - A compute mode needs no persistence, and is back after MIG. Compute instances that cannot fit are refused before any write.
  - An A30's lists with MIG off, lists that answer "invalid argument", and a GPU that awaits its reset no longer fail a run.
  - '``rebalance`` reads the queue of Slurm 26.05, where it gave every waiting job a node of its own.'
  - On Slurm 26.05, jobs on a node with GPUs of both vendors get ``CUDA_VISIBLE_DEVICES``. Run ``apply``, then restart slurmd there.
  - The check before a restart of slurmctld compares a partition's ``Exclusive``.
