---
- name: Work out what each GPU is to hold after the reboot
  slicewise.gpu.mig_plan:
    layout: "{{ _mig_goal.layout }}"
    protect: "{{ mig_protect }}"
    services: "{{ mig_services | default(omit) }}"
    persist: false
    describe: true
  register: _mig_after_reboot
  failed_when: _mig_after_reboot.status | default('') not in ['converged', 'differs']

- name: Note that the host is between two layouts
  ansible.builtin.set_fact:
    _mig_applied:
      previous_layout: "{{ _mig_applied.previous_layout | default(_mig_after_reboot.previous_layout) }}"

# All at once, or a second GPU would ask for a second reboot.
- name: Request every mode
  slicewise.gpu.mig_mode:
    gpus: "{{ item.value }}"
    state: "{{ item.key }}"
    force: true
    protect: "{{ mig_protect }}"
    services: "{{ mig_services | default(omit) }}"
  loop: "{{ _mig_after_reboot.mode_changes | dict2items | selectattr('value') | list }}"
  loop_control:
    label: "{{ item.key }}"
  register: _mig_modes

- name: Store the new modes, so that an older layout does not undo them
  ansible.builtin.import_tasks: persist.yml

- name: Keep the reboot, unless the holder has let go meanwhile  # noqa: var-naming[no-role-prefix]
  ansible.builtin.include_role:
    name: slicewise.gpu.rollout
    tasks_from: ask_for_reboot
  vars:
    _gpu_reboot:
      needed: "{{ _mig_modes.results | map(attribute='reboot_required', default=false) is any }}"
      decided: "{{ _mig_after_reboot.previous_layout | default([], true) | map(attribute='gpus') | flatten }}"
