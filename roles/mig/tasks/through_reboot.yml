---
- name: Check the permission
  ansible.builtin.import_tasks: refuse_reboot.yml
  vars:
    _mig_reboot_cause: "{{ _mig_applied.msg }}"

- name: Look for jobs before anything is destroyed
  ansible.builtin.import_tasks: require_idle.yml

- name: Note that the host is between two layouts
  ansible.builtin.set_fact:
    _mig_unfinished: true

- name: Set the modes, reboot and apply
  block:
    # All at once, or a second GPU would ask for a second reboot.
    - name: Request every mode
      slicewise.gpu.mig_mode:
        gpus: "{{ item.value }}"
        state: "{{ item.key }}"
        force: true
        protect: "{{ mig_protect }}"
        services: "{{ mig_services | default(omit) }}"
      loop: "{{ _gpu_plan_mig.mode_changes | dict2items | selectattr('value') | list }}"
      loop_control:
        label: "{{ item.key }}"
      register: _mig_modes

    - name: Store the new modes, so that an older layout does not undo them
      ansible.builtin.import_tasks: persist.yml

    - name: Reboot, unless the holder has let go meanwhile
      ansible.builtin.import_tasks: reboot.yml
      when: _mig_modes.results | map(attribute='reboot_required', default=false) is any

    - name: Apply the layout after the reboot
      slicewise.gpu.mig_layout:
        layout: "{{ _gpu_plan_mig.planned_layout }}"
        protect: "{{ mig_protect }}"
        services: "{{ mig_services | default(omit) }}"

    - name: Note that the layout is reached
      ansible.builtin.set_fact:
        _mig_unfinished: false
  always:
    - name: Put the host back
      ansible.builtin.include_tasks: put_back.yml
      vars:
        _mig_had_unit: "{{ mig_persist | bool }}"
      when: _mig_unfinished
