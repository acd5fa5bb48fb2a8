---
# For a state's `change`, `revert` and `prepare`. It fails where a reboot is not allowed.
- name: Ask for a reboot  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.rollout_progress:
    event: reboot
    cause: "{{ _gpu_reboot.cause | default('') }}"
    needed: "{{ _gpu_reboot.needed | default(true) }}"
    decided: "{{ _gpu_reboot.decided | default([]) }}"
  register: _gpu_progress
