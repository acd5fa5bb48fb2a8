---
- name: Note that the host is between two layouts
  ansible.builtin.set_fact:
    _mig_teardown_unfinished: true

- name: Remove the instances, then the mode
  block:
    - name: Stop the services
      ansible.builtin.import_role:
        name: slicewise.gpu.mig
        tasks_from: stop_services

    - name: Remove the compute instances
      slicewise.gpu.compute_instance:
        gpus: "{{ _gpu_plan_mig.changing_gpus }}"
        protect: "{{ mig_protect | default([]) }}"
        services: "{{ mig_services | default(omit) }}"
        state: absent

    # Check mode has removed nothing yet, so it needs `force` to predict the next two steps.
    - name: Remove the GPU instances
      slicewise.gpu.gpu_instance:
        gpus: "{{ _gpu_plan_mig.changing_gpus }}"
        protect: "{{ mig_protect | default([]) }}"
        services: "{{ mig_services | default(omit) }}"
        state: absent
        force: "{{ ansible_check_mode }}"

    - name: Disable MIG
      slicewise.gpu.mig_mode:
        gpus: "{{ _gpu_plan_mig.changing_gpus }}"
        protect: "{{ mig_protect | default([]) }}"
        services: "{{ mig_services | default(omit) }}"
        state: disabled
        force: "{{ ansible_check_mode }}"
      register: _mig_teardown_mode

    - name: Reach the mode through a reboot
      ansible.builtin.include_tasks: through_reboot.yml
      when: _mig_teardown_mode.reboot_required and not ansible_check_mode

    - name: Note that the GPUs are whole
      ansible.builtin.set_fact:
        _mig_teardown_unfinished: false
  always:
    - name: Put the host back
      ansible.builtin.include_role:
        name: slicewise.gpu.mig
        tasks_from: put_back
      vars:
        _mig_had_unit: "{{ _mig_teardown_unit is changed }}"
      when: _mig_teardown_unfinished
