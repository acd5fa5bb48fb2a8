ancestor: null
releases:
  1.0.0:
    changes:
      release_summary: The first release. It partitions NVIDIA and AMD GPUs across
        a fleet from inventory, and keeps containers, Slurm and monitoring in step.
        It also plans capacity, draws a fleet report, and has templates for AWX.
    release_date: '2026-12-25'
  1.1.0:
    changes:
      bugfixes:
      - A UUID in `mig_protect` that is cut short, or in the form of R450, protects
        its device.
      - A `pci_id`, `model` or `gpus` filter that would miss its GPU by its spelling
        is refused.
      - A `shard` or `mps` line that a change would break stops the plan.
      - A drain with the role's reason is released even if its record is lost.
      - A node's line keeps the site's memory, topology and other keys, and `DEFAULT`
        lines keep their effect. A `slicewise.conf` that holds either has format 2.
      - A package source that the host has already is not added again, and an upgrade
        takes no driver from the role's source.
      - An inventory may list `127.0.0.1`.
      - Of two runs on one host, the slower leaves it to the other.
      - QoS limits reach types with `+` or `-` on Slurm 25.11.
      - Services come back after a signal or a lost controller, and the rollback file
        has the layout from before an interrupted run.
      - The CDI specs of toolkit 1.14 to 1.17 are accepted, and a spec that works
        is never renamed.
      - Variables in the `vars` of an `import_playbook` count when hosts are chosen.
      - Work that arrives during a change is planned around, and no finished GPU is
        undone for it.
      - '`mig_on_busy=Wait`, `mig_services=[]` on the command line, a vaulted layout
        and a strict umask work.'
      - '`teardown --start-at-task` needs `gpu_hosts` too.'
      minor_changes:
      - A failure in Docker's or DCGM's step, or a host that still differs after its
        change, now puts the devices back.
      - A mig-parted config may lie inside another document, such as a ConfigMap.
      - A restart of slurmctld is refused if it would change a node or partition that
        the run does not own.
      - Each boot unit has a program of its own. The first `apply` after the upgrade
        replaces it, and touches no GPU.
      - Idle Slurm jobs, pods and containers of any runtime make their devices busy.
        `gpu_facts` lists them in `devices[].holders`, and messages name them.
      - Modules no longer ship bytecode or change the interpreter's settings.
      - The name `no type` in `slurm_gres_types` offers devices as a bare count.
      - The new playbook `adopt` writes a running fleet as an inventory file, and
        lists what stands in the way of `apply`.
      - The new variable `gpu_change_timeout` fails a host whose driver hangs.
      - The new variable `gpu_exclude` takes a dead GPU out of service, so that the
        others converge.
      - The new variable `gpu_wave` limits how many hosts of a batch have their services
        stopped at once.
      - The new variable `slurm_gres_bin_dir`, and the options `config_dir` and `bin_dir`
        of `slurm_node`, say where Slurm is.
      - The new variable `slurm_gres_take_over` moves the site's own Slurm lines into
        the role's files, without a drain.
      - The role `container_runtime` warns of Docker as a snap, and of containers
        that Docker before 28.2 does not restart.
      - The roles `mig`, `mig_teardown`, `amd_partition` and `slurm_gres` take a host
        through the same steps as `apply`. They drain first, plan again afterwards,
        and go back after a failure.
      - The summary names entries of `mig_protect` and `slurm_gres_types` that match
        nothing.
      - The summary names the jobs that wait for a type which goes, and a CDI spec
        that a change makes stale.
      - '`ansible-doc` says which modules serve the roles.'
      - '`gpu_instance` returns its new instances in `created`. It, `mig_mode` and
        `compute_instance` can be chained in check mode.'
      release_summary: Idle jobs, pods and containers keep their devices, and every
        role takes the same care as `apply`.
    fragments:
    - adopt.yml
    - participants.yml
    modules:
    - description: Serves the roles. Find the variables that keep a host as it is
      name: adopt_info
      namespace: ''
    - description: Serves the roles. Write the fleet as it is, as an inventory file
      name: adopt_plan
      namespace: ''
    - description: Serves the roles. Tell whether a host has a vendor's repository
        already
      name: package_source
      namespace: ''
    - description: Serves the roles. Keep the record of one host's way through a roll\-out
      name: rollout_turn
      namespace: ''
    release_date: '2026-12-29'
