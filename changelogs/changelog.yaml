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
      - A UUID in ``mig_protect`` that is cut short, or in the form of R450, protects
        its device.
      - A ``pci_id``, ``model`` or ``gpus`` filter that would miss its GPU by its
        spelling is refused.
      - A ``shard`` or ``mps`` line that a change would break stops the plan.
      - A drain with the role's reason is released even if its record is lost.
      - A node's line keeps the site's memory, topology and other keys, and ``DEFAULT``
        lines keep their effect. A ``slicewise.conf`` that holds either has format
        2.
      - A package source that the host has already is not added again, and an upgrade
        takes no driver from the role's source.
      - An inventory may list ``127.0.0.1``.
      - Of two runs on one host, the slower leaves it to the other.
      - QoS limits reach types with ``+`` or ``-`` on Slurm 25.11.
      - Services come back after a signal or a lost controller, and the rollback file
        has the layout from before an interrupted run.
      - The CDI specs of toolkit 1.14 to 1.17 are accepted, and a spec that works
        is never renamed.
      - Variables in the ``vars`` of an ``import_playbook`` count when hosts are chosen.
      - Work that arrives during a change is planned around, and no finished GPU is
        undone for it.
      - '``mig_on_busy=Wait``, ``mig_services=[]`` on the command line, a vaulted
        layout and a strict umask work.'
      - '``teardown --start-at-task`` needs ``gpu_hosts`` too.'
      minor_changes:
      - A failure in Docker's or DCGM's step, or a host that still differs after its
        change, now puts the devices back.
      - A mig-parted config may lie inside another document, such as a ConfigMap.
      - A restart of slurmctld is refused if it would change a node or partition that
        the run does not own.
      - Each boot unit has a program of its own. The first ``apply`` after the upgrade
        replaces it, and touches no GPU.
      - Idle Slurm jobs, pods and containers of any runtime make their devices busy.
        ``gpu_facts`` lists them in ``devices[].holders``, and messages name them.
      - Modules no longer ship bytecode or change the interpreter's settings.
      - The name ``no type`` in ``slurm_gres_types`` offers devices as a bare count.
      - The new playbook ``adopt`` writes a running fleet as an inventory file, and
        lists what stands in the way of ``apply``.
      - The new variable ``gpu_change_timeout`` fails a host whose driver hangs.
      - The new variable ``gpu_exclude`` takes a dead GPU out of service, so that
        the others converge.
      - The new variable ``gpu_wave`` limits how many hosts of a batch have their
        services stopped at once.
      - The new variable ``slurm_gres_bin_dir``, and the options ``config_dir`` and
        ``bin_dir`` of ``slurm_node``, say where Slurm is.
      - The new variable ``slurm_gres_take_over`` moves the site's own Slurm lines
        into the role's files, without a drain.
      - The role ``container_runtime`` warns of Docker as a snap, and of containers
        that Docker before 28.2 does not restart.
      - The roles ``mig``, ``mig_teardown``, ``amd_partition`` and ``slurm_gres``
        take a host through the same steps as ``apply``. They drain first, plan again
        afterwards, and go back after a failure.
      - The summary names entries of ``mig_protect`` and ``slurm_gres_types`` that
        match nothing.
      - The summary names the jobs that wait for a type which goes, and a CDI spec
        that a change makes stale.
      - '``ansible-doc`` says which modules serve the roles.'
      - '``gpu_instance`` returns its new instances in ``created``. It, ``mig_mode``
        and ``compute_instance`` can be chained in check mode.'
      release_summary: Idle jobs, pods and containers keep their devices, and every
        role takes the same care as ``apply``.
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
  1.2.0:
    changes:
      bugfixes:
      - A change of the MIG mode keeps the GPU's power limit.
      - A slice without a series for its memory shows in the dashboard's idle panel.
      - The DCGM modules judge ``dcgmi`` by its output and by reading back, not by
        its exit status alone.
      - The ``uuid`` of an unpartitioned AMD GPU is the one that ``ROCR_VISIBLE_DEVICES``
        accepts. The board's still selects it.
      - The boot units run before k3s, RKE2, MicroK8s and k0s. The first ``apply``
        after the upgrade rewrites them, and touches no GPU.
      - The order of a layout's keys no longer decides where two profiles of one size
        are placed.
      - The report's filter no longer finds a size in a host's name or ``3g`` in ``1c.3g``,
        ``free 2g`` finds only room for a 2g, and a click on a total finds just what
        it counts.
      - The report's page says what ``apply`` would do to a drifting host, in place
        of a summary in the past tense.
      - The role ``dcgm`` installs the build for CUDA 12 for GPUs before Turing under
        driver R580, and knows the repository key of Ubuntu 26.04.
      - With an exporter that shows compute instances, a GPU instance has their mean
        load in place of the highest, new compute instances restart the exporter,
        and a GPU instance without any raises no error or alert.
      - '``GpuRowRemapFailure`` fires for a partitioned GPU on XID 64, and no longer
        resolves when a failed GPU is partitioned.'
      - '``dcgm_info`` returns complete diagnostics whatever the exit status of ``dcgmi``,
        and reads those of DCGM 3.0 to 3.3.1.'
      - '``gpu_rollback_file``, ``gpu_before_change`` and ``gpu_after_change`` take
        a path that begins with ``~``.'
      - '``links`` of an AMD GPU is the PCIe link of its slot, not that of the switch
        on the card.'
      minor_changes:
      - A Slurm node that follows demand gets a placeholder node, so that jobs can
        wait for a type that it does not have yet.
      - AWX has templates for ``rollback``, ``adopt``, ``capacity``, ``metrics`` and
        ``selftest``.
      - The GPU simulator is the package ``slicewise-gpusim``. Its command ``gpusim
        twin`` makes simulated hosts from a ``report.json``, on which a change can
        be rehearsed with the real playbooks.
      - The dashboard shows the names of slices, and the ``gpu_device:*`` series have
        them as the label ``name``. Run the playbook ``monitoring`` once to get the
        new rules.
      - The example ``examples/inference_node`` shows how to test a role with Molecule
        on simulated GPUs.
      - The new key ``name`` of a layout gives a slice a name that lasts. It is the
        CDI device ``slicewise.gpu/slice=NAME``, and works in ``mig_protect``.
      - The new layout key ``on_demand`` and the playbook ``rebalance`` reshape idle
        slices for the jobs that wait in Slurm, in Kubernetes or in ``mig_waiting``.
        A systemd timer and an AWX template come with it.
      - The new playbook ``rollback`` puts back the layouts that an earlier run published.
      - The new playbook ``selftest`` tries what the simulator assumes on one idle
        GPU, puts the GPU back, and writes a result that can be shared.
      - The new variable ``gpu_kubernetes`` and the role ``kubernetes_node`` reshape
        a Kubernetes node while the pods on its other slices keep running.
      - The new variable, role and module ``gpu_settings`` keep persistence, the power
        limit, the compute mode and ECC as wanted.
      - The report's page opens each slice with its holders, and with its UUID, selector
        and CDI device to copy, by mouse, touch or keyboard.
      - The report's page puts hosts that need attention first, keeps its filter in
        the address, and shows the names of slices, excluded GPUs, settings and on-demand
        GPUs.
      - The simulator answers the NVML calls of ``nvidia-ctk`` and of NVIDIA's device
        plugin.
      - '``adopt`` sets ``gpu_kubernetes`` on hosts that run a kubelet, and so needs
        access to their cluster.'
      - '``capacity`` leaves out the GPUs that follow demand.'
      - '``gpu_facts`` returns ``settings`` and ``devices[].name``, and ``adopt``
        writes both.'
      - '``mig_plan`` names the fewest pods that are in the way of a layout.'
      - '``report.json`` adds ``changes``, ``obstacle`` and ``notes`` to a host, and
        ``changes`` and ``blocked`` to a GPU. ``devices.csv`` adds the last columns
        ``holders``, ``excluded`` and ``changes``.'
      - '``slurm_node`` has the new option ``only_idle``.'
      release_summary: Kubernetes nodes, layouts that follow demand, GPU settings,
        named slices, and ways to rehearse and to check the collection on your own
        GPU.
    fragments:
    - awx.yml
    - demand.yml
    - kubernetes.yml
    - monitoring.yml
    - report.yml
    - selftest.yml
    - settings.yml
    - summary.yml
    - twin.yml
    modules:
    - description: Serves the roles. Try the simulator's assumptions on one idle GPU,
        and put it back
      name: gpu_selftest
      namespace: ''
    - description: Serves the roles. Admit a host to the selftest, and write the result
      name: gpu_selftest_report
      namespace: ''
    - description: Set persistence, the power limit, the compute mode and ECC of NVIDIA
        GPUs
      name: gpu_settings
      namespace: ''
    - description: Serves the roles. Compare a host with its wanted settings
      name: gpu_settings_plan
      namespace: ''
    - description: Serves the roles. Take a Kubernetes node through one step of a
        change
      name: kubernetes_node
      namespace: ''
    - description: Serves the roles. List the pods that wait for a slice
      name: kubernetes_queue_info
      namespace: ''
    - description: Serves the roles. Choose the idle slices to reshape for the jobs
        that wait
      name: rebalance_plan
      namespace: ''
    - description: Serves the roles. Read the layouts that an earlier run published
      name: rollback_plan
      namespace: ''
    - description: Serves the roles. Read the Slurm jobs that wait for GPUs
      name: slurm_queue_info
      namespace: ''
    release_date: '2026-12-29'
  1.3.0:
    changes:
      breaking_changes:
      - A Slurm drain that is not on record is no longer released, whatever its reason
        says. Resume such a node with ``scontrol``.
      - A host is refused if a variable in ``gpu-adopted.yml`` hides one that you
        wrote. Remove one of the two.
      - A host of which the inventory wants nothing is ``unmanaged`` in the summary
        and in ``report.json``, where it was ``unchanged`` or ``converged``. ``gpu_fail_on_drift``
        fails if nothing was checked, or if a host has a boot unit that the inventory
        does not account for. Give the check every inventory file.
      - A host with a stored layout is refused while ``nvidia-mig-manager.service``
        is enabled. Disable that unit.
      - 'A playbook or role no longer changes the devices of a host whose GPUs Slurm
        or a kubelet hands out while that scheduler''s switch is unset. Give such
        hosts ``gpu_slurm: true`` or ``gpu_kubernetes: true``, or ``false`` where
        you drain them yourself.'
      - A twin refuses a fact cache, and inventories outside its folder. Make the
        twin again, and copy your layout files into its folder.
      - 'More Slurm nodes without confinement are refused, since a job''s number could
        mean another device. Set ``TaskPlugin=task/cgroup`` and ``ConstrainDevices=yes``,
        or ``slurm_gres_allow_unconfined: true``.'
      - The playbook ``monitoring`` refuses a ``--limit`` that leaves out every monitoring
        server. Add the server to it.
      - The rollback file and ``gpu_previous_layouts`` give AMD's modes as ``amd_partition_override``.
        Earlier files and artifacts still work. Change a script that reads ``amd_partition_layout``
        from them.
      - '``capacity`` and ``fit_capacity`` give entries only for the GPUs that change.
        Add them to the end of ``mig_layout``, and do not replace it.'
      bugfixes:
      - A CDI name gives its own slice or nothing, also after a kill. A GPU that is
        dead at boot no longer costs the others their names.
      - A Slurm node that a health check has drained stays drained.
      - A boot gives a layout or a setting only to the model that it was stored for.
      - A card that NVML no longer counts sets its host aside, and a layout's index
        is refused while a card before it is gone.
      - A compute mode needs no persistence, and is back after MIG. Compute instances
        that cannot fit are refused before any write.
      - A destroy that the driver refuses as "in use" is tried again for five seconds.
        If the refusal lasts, only that GPU is busy, and finished GPUs stay.
      - A host with the driver's libraries and no card is passed over, and an RTX
        PRO in graphics mode is named.
      - A pending ECC mode that is not wanted is cancelled before the reset for a
        MIG mode.
      - A power limit that was set without persistence can be put back.
      - An A30's lists with MIG off, lists that answer "invalid argument", and a GPU
        that awaits its reset no longer fail a run.
      - An entry of ``mig_protect`` that all but names a slice that would go is refused.
      - Going back, the rollback file and the file of ``capacity`` touch only the
        GPUs that the run changed, and each GPU goes back by itself.
      - On Slurm 26.05, jobs on a node with GPUs of both vendors get ``CUDA_VISIBLE_DEVICES``.
        Run ``apply``, then restart slurmd there.
      - Our apt sources no longer clash with NVIDIA's own. Run the roles ``dcgm``
        and ``container_runtime`` once to mend them.
      - Slices and settings outlast a reboot of ours and a killed ``selftest``, whoever
        made them. They stay on record until they are back, and a host is said to
        be as it was only after reading it back.
      - The check before a restart of slurmctld compares a partition's ``Exclusive``.
      - '``adopt`` keeps other hosts, your edits and earlier backups.'
      - '``rebalance`` reads the queue of Slurm 26.05, where it gave every waiting
        job a node of its own.'
      minor_changes:
      - A run warns when it does not verify the Kubernetes server, or when a boot
        would undo what a module has changed.
      - AWX can undo a run by its id, and the import makes teams that can read a workflow's
        plan. Import the templates again, and add the Galaxy setting from the manual.
      - CDI specs and DCGM follow every change of slices or modes, through any playbook,
        role or module, with no switch.
      - Each host keeps a history of its changes. A run prints its id and the command
        that undoes it, and ``rollback`` takes ``gpu_rollback_run``. The report shows
        each host's last change.
      - Runs make fewer calls to the driver.
      - Summaries name the named slices that go, and what has changed on a host that
        is deferred or has failed.
      - '``gpu_facts`` returns each card''s ``serial``, each device''s ``memory_used_mib``,
        ``dead_gpus`` and ``last_change``. A dead GPU keeps its row and address in
        the report, where it has ``dead: true`` and no devices.'
      - '``rebalance`` backs off from a host whose change failed, and counts only
        slices that the scheduler can give out.'
      release_summary: Hosts remember their schedulers and their changes, so a run
        is safe with a switch or a file left out, and any run can be undone. The collection
        follows the source of today's NVIDIA drivers, and runs with Slurm 26.05. Run
        ``apply`` once after the upgrade. It renews the boot units and touches no
        GPU.
    fragments:
    - release.yml
    modules:
    - description: Serves the roles. Close a run's change in the host's history, or
        find the way back from one
      name: gpu_history
      namespace: ''
    - description: Serves the roles. Store what the GPUs have before a reboot, and
        put back what is on record
      name: gpu_restore
      namespace: ''
    release_date: '2026-12-31'
  1.4.0:
    changes:
      breaking_changes:
      - A Kubernetes node is held with the taint slicewise.gpu/hold and is no longer
        cordoned, so a cordon that an administrator makes during a change stays. If
        an alert looked for the cordon, have it look for the label slicewise.gpu/hold.
        The next apply releases a node that an earlier release left cordoned.
      - A PCI address in mig_protect or amd_partition_protect is now refused. It was
        taken for a slice's name, and protected nothing. Give the GPU's UUID.
      - The module gpu_settings no longer returns mig_layout, which served only its
        role.
      - The modules that ansible-doc marks "Serves the roles" are private. This release
        changes, merges or removes some of them, and any later one may. Use the roles
        and playbooks.
      - The option turn, which the modules' action plugins fill in and playbooks must
        not set, is now named run.
      - The summary's lines of plan and of check mode say "would change", "would be
        deferred" and "would fail". In any summary, three or more hosts of which the
        same is said share a line, and so do hosts with the same note. The line of
        counts is as before. A script that reads the other lines should read gpu_plan_file
        or the published gpu_summary instead.
      - The task file refresh of the role dcgm is gone. Use the module dcgm_refresh.
      bugfixes:
      - A Kubernetes node is released only once the labels of GPU feature discovery
        are back.
      - A Kubernetes node is set aside before any change if another project's device
        plugin serves it, if its device ids are no UUIDs, if the plugin has marked
        a device unhealthy, or if a plugin older than 0.20 would misname a slice.
      - A connection that is lost in any step of a change now fails the host, whichever
        participant takes that step.
      - A run whose Slurm controller is unreachable goes on with the other hosts and
        then fails. It ended without a summary and with status 0.
      - A damaged slicewise.gpu/hold annotation on one Kubernetes node no longer stops
        the other nodes' changes, or a pass.
      - A host whose only GPU is dead and excluded is no longer said to have no NVIDIA
        card.
      - A module that fails no longer causes a deprecation warning on ansible-core
        2.19.
      - A plan no longer says that instances were destroyed or created, in the report
        either.
      - A summary gives the reason of every failed host, and names every host beyond
        the first twenty of another state.
      - Release 36.0.0 of the Python package kubernetes, which sends no token, is
        refused by name.
      - The benchmarks gave a wait of 796 s for the best fixed layout on the public
        trace. A mix of 3g and whole GPUs gives 650 s, and make bench now reproduces
        that.
      - The manual's Helm commands keep the installed version, and give the plugin
        the rights that it needs for MIG.
      - The recipe for layouts by time of day works in a run without a shift. Copy
        its mig_layout again.
      - The report page fits 1280 x 800, its first host is seven presses of Tab away,
        and its messages show code as code.
      - The strategy and the device id strategy in the device plugin's config file
        are known before a change.
      major_changes:
      - Nodes whose driver comes in the GPU Operator's container work, with no variable.
        The slices and settings come back after a boot and after each restart of the
        driver's pod, and the device plugin is told to read them. While the pod is
        not ready, the node is deferred.
      - The new playbook advise says which layouts to have, from Slurm's accounting,
        a file of jobs or Prometheus. It shows the GPU hours given and used. It replays
        the site's jobs on whole GPUs, today's layout, the best fixed mix and on_demand,
        and judges each on history that it was not fitted to. It writes a page, what
        users should ask for, and an inventory with the layouts. When the gain is
        in doubt, it advises leaving the fleet as it is. It changes no host, and needs
        highspy on the controller. AWX gets templates for advise and maintain with
        a new import of templates.yml.
      - The playbook maintain runs a site's tasks on hosts that are closed and idle,
        reboots them if asked, and brings their slices, settings and followers back.
        It has an AWX template.
      minor_changes:
      - A MIG mode and ECC now share one reboot on the way back too.
      - A change of a Slurm node takes fewer module runs, and copies of slicewise.conf
        that are known to be current are not read again.
      - A pod that was given a whole GPU which is now in MIG mode defers its node,
        or is evicted with kubernetes_node_evict.
      - A wait for a Slurm node's jobs that runs out says when the node will be empty.
      - The first apply after the upgrade rewrites the boot units, and touches no
        GPU.
      - The module slurm_node has the new option reserve_as, and returns empty.
      - The report's filter takes the words of the page and of its files, and names
        a word that it does not know. The header counts every badge.
      - The playbook metrics says where its file is, and no longer counts a host as
        changed.
      - The stdout callback slicewise.gpu.progress shows each host as it finishes,
        long waits, warnings, each failure once and the summary.
      - The warning for on_demand on large Slurm nodes points to advise.
      - With gpu_plan_file, plan also writes its result as JSON or as Markdown for
        a pull request.
      - With gpu_slurm_reserve, apply, teardown and maintain reserve a busy Slurm
        node from the time at which its jobs' limits end, in place of a drain, and
        defer it at once. A later run changes it and removes the reservation.
      - make demo ends with advice for a made-up month of jobs.
      - mig_layout - the option persist stores the result for the next boot in the
        same module run.
      - plan names a DCGM exporter on Kubernetes that cannot be paused.
      - rebalance knows how many pods share a time-sliced slice, and names the label,
        taint or resource that keeps a pod away.
      - rebalance serves a gang of Volcano or KAI whole or not at all, and does not
        count a pod that is over its queue's limit. Apply extensions/kubernetes/rbac.yml
        again for that. Until then a pass says what it cannot read, and counts each
        pod alone.
      release_summary: The playbook advise says which layouts to have, and maintain
        takes a fleet through a driver upgrade. Kubernetes nodes work with the GPU
        Operator's driver container. Run apply once after the upgrade. It renews the
        boot units and touches no GPU.
    fragments:
    - advice.yml
    - core.yml
    - kcluster.yml
    - kdriver.yml
    - kubernetes-holds.yml
    - output.yml
    - rollout.yml
    - slurm.yml
    modules:
    - description: Serves the roles. Advise on layouts from the fleet's history
      name: fleet_advice
      namespace: ''
    - description: Serves the roles. Read a host's CPUs, memory and schedulers
      name: gpu_host_info
      namespace: ''
    - description: Serves the roles. Plan, begin and confirm a host's maintenance
      name: gpu_maintenance
      namespace: ''
    - description: Serves the roles. Read each device's past use from Prometheus
      name: prometheus_use_info
      namespace: ''
    - description: Serves the roles. Read the past GPU jobs of a Slurm cluster
      name: slurm_jobs_info
      namespace: ''
    plugins:
      callback:
      - description: Show progress, failures and the summary, and nothing else
        name: progress
        namespace: null
    release_date: '2026-12-31'
