---
breaking_changes:
  - >-
    The modules that ansible-doc marks "Serves the roles" are private. This release changes, merges or removes some of
    them, and any later one may. Use the roles and playbooks.
  - The option turn, which the modules' action plugins fill in and playbooks must not set, is now named run.
  - The task file refresh of the role dcgm is gone. Use the module dcgm_refresh.
  - The module gpu_settings no longer returns mig_layout, which served only its role.
minor_changes:
  - The first apply after the upgrade rewrites the boot units, and touches no GPU.
bugfixes:
  - A host whose only GPU is dead and excluded is no longer said to have no NVIDIA card.
