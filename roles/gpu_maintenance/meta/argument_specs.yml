---
argument_specs:
  main:
    short_description: Run the site's tasks on a host that is closed and idle
    description:
      - It serves the playbook C(slicewise.gpu.maintain), and cannot be called on its own.
      - C(mig_protect), C(mig_services), C(mig_busy_timeout) and C(mig_reboot_timeout) apply as in the mig role.
    options:
      gpu_maintenance:
        description: The name of the maintenance. A host that has had it is passed over.
        type: str
      gpu_maintenance_tasks:
        description: The file of the site's tasks, on the controller.
        type: str
      gpu_maintenance_reboot:
        description: Whether each host is rebooted after the tasks. The default is V(false).
        type: bool
