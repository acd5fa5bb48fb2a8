---
argument_specs:
  main:
    short_description: Make a host's GPUs and slices schedulable in Slurm
    description:
      - Writes the node's lines in C(gres.conf) and in C(slicewise.conf), a file that the site's C(slurm.conf) includes.
      - A node whose GRES changes is drained first, and given back once it has registered with its devices.
        C(gpu_max_unavailable), C(gpu_slurm_timeout), C(gpu_slurm_keep_drained) and C(gpu_slurm_reserve) govern that.
    options:
      slurm_gres_controller:
        description: The inventory name of the host that runs slurmctld. Every host with GPUs needs it.
        type: str
        default: ""
      slurm_gres_node_name:
        description: The host's name in Slurm. The default is its inventory name up to the first dot.
        type: str
      slurm_gres_mode:
        description:
          - How slurmd learns of NVIDIA devices. V(autodetect) needs Slurm's NVML plugin, V(static) lists the device
            files, and V(auto) takes the first where the plugin is installed. AMD devices are always listed.
        type: str
        default: auto
      slurm_gres_types:
        description:
          - New names for GRES types, by type or by product name. V(false) leaves those devices out, and V(no type)
            offers them as a bare count.
        type: dict
        default: {}
      slurm_gres_cores:
        description: Add C(Cores=) to static lines.
        type: bool
        default: false
      slurm_gres_links:
        description: Add C(Links=) to the static lines of whole NVIDIA GPUs.
        type: bool
        default: false
      slurm_gres_allow_unconfined:
        description: Go on without device confinement where a job could then land on the wrong device.
        type: bool
        default: false
      slurm_gres_node_options:
        description: More keys for the node's line. They win over the site's and C(slurmd -C), and null removes one.
        type: dict
        default: {}
      slurm_gres_config_dir:
        description: The folder of C(slurm.conf).
        type: path
        default: /etc/slurm
      slurm_gres_bin_dir:
        description: The folder of Slurm's commands, if they are not on E(PATH). C(sbin) beside it is searched too.
        type: str
        default: ""
      slurm_gres_take_over:
        description: Let the role move the site's own lines for its nodes into its files. Each file gets a backup.
        type: bool
        default: false
      slurm_gres_shared_config:
        description: Whether the nodes see the controller's own folder, as over NFS.
        type: bool
        default: false
      slurm_gres_clients:
        description: Inventory hosts and groups without GPUs that read C(slurm.conf), such as login and CPU nodes.
        type: list
        elements: str
        default: []
      slurm_gres_manage_include:
        description: Whether the role writes C(slicewise.conf). Turn it off where the site writes the node lines.
        type: bool
        default: true
      slurm_gres_config_tasks:
        description: The absolute path of a task file to run after devices change and before slurmctld restarts.
        type: str
        default: ""
      slurm_gres_other_gres_types:
        description: Entries of C(GresTypes) beside C(gpu).
        type: list
        elements: str
        default: []
      slurm_gres_other_tres:
        description: Entries of C(AccountingStorageTRES) beside those of the GPUs.
        type: list
        elements: str
        default: []
      slurm_gres_partitions:
        description:
          - Partitions, each with a C(name) or C(per_model), and any of C(model), C(group), C(allow_groups),
            C(allow_accounts), C(qos) and C(options).
        type: list
        elements: dict
        default: []
      slurm_gres_qos:
        description: For each QoS, its C(max_per_user) by GRES type or C(gpu), and whether to C(deny) a request over it.
        type: dict
        default: {}
      slurm_gres_register_timeout:
        description: Seconds that a restarted slurmd has to register.
        type: int
        default: 120
