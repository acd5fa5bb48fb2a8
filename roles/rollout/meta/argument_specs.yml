---
argument_specs:
  main:
    short_description: The steps that every change of a host goes through
    description:
      - The playbooks and the roles that change devices call this role's task files, so it is not run alone. These are
        their variables.
    options:
      gpu_hosts:
        description: An extra var with the pattern of hosts. The default is V(all), and teardown, maintain and selftest have none.
        type: raw
      gpu_serial:
        description: An extra var with the sizes of the batches. The default is one host, then 10% at a time.
        type: raw
      gpu_wave:
        description: How many hosts of a batch have their services stopped at the same time. The default is 5.
        type: raw
      gpu_exclude:
        description: The host's GPUs that are out of service, as indexes, UUIDs or PCI addresses.
        type: raw
      gpu_change_timeout:
        description: Seconds that a task of a host's change may take, without waits for jobs and reboots. The default is 900.
        type: raw
      gpu_fail_on_drift:
        description: Whether plan fails for a host that differs or cannot be planned, and when it has checked nothing.
        type: bool
      gpu_plan_file:
        description: Where plan also writes its result on the controller, as JSON or Markdown by the extension.
        type: str
      gpu_plan_digests:
        description: What plan published. Given it, apply refuses a host whose wanted layout is not the planned one.
        type: dict
      gpu_require_plan:
        description: Whether apply refuses every host when it is not given O(gpu_plan_digests).
        type: bool
      gpu_containers:
        description: Whether the container_runtime role is chained in.
        type: bool
        default: false
      gpu_slurm:
        description:
          - Whether the node is drained around a change, and its GRES kept equal to its devices.
          - Unset, a host whose GPUs Slurm hands out is refused, except in a play that lists the slurm_gres role.
        type: bool
      gpu_kubernetes:
        description:
          - Whether the node is tainted and its device plugin paused around a change.
          - Unset, a host whose GPUs a kubelet hands out is refused, except in a play that lists the kubernetes_node role.
        type: bool
      gpu_max_unavailable:
        description: The most nodes of a cluster that the collection has drained, tainted or reserved at once. The default is 10.
        type: raw
      gpu_slurm_timeout:
        description: Seconds to wait for a Slurm node's jobs before it is deferred. The default is 3600.
        type: raw
      gpu_slurm_keep_drained:
        description: Whether a deferred Slurm node keeps draining for a later run.
        type: raw
      gpu_slurm_reserve:
        description: Whether a busy Slurm node is reserved for when its jobs' limits end, in place of a drain.
        type: raw
      gpu_dcgm:
        description: Whether stale DCGM groups or a stale exporter count as drift.
        type: bool
        default: false
      gpu_before_change:
        description: A file of the site's tasks to run before a host changes.
        type: str
        default: ""
      gpu_after_change:
        description: A file of the site's tasks to run afterwards, unless the change failed.
        type: str
        default: ""
      gpu_previous_layouts:
        description: For the playbook rollback, what an earlier run published under this name, as data or as text.
        type: raw
      gpu_rollback_run:
        description: For the playbook rollback, the id of the run to undo, or V(last) for the newest that was no pass.
        type: str
      gpu_rollback_file:
        description: Where to write, on the controller, an inventory with the previous layouts.
        type: str
        default: ""
