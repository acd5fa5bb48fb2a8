---
- name: Refuse a reboot that is not allowed
  ansible.builtin.fail:
    msg: "{{ _mig_applied.msg }} Set `mig_allow_reboot: true` to let the role reboot this host."
  when: not mig_allow_reboot | trim | bool

- name: Empty the host
  ansible.builtin.import_tasks: vacate.yml

- name: Reboot with the services out of the way
  block:
    - name: Stop the services
      ansible.builtin.import_tasks: stop_services.yml

    - name: Look for jobs before anything is destroyed
      ansible.builtin.import_tasks: require_idle.yml

    - name: Work out what each GPU is to hold after the reboot
      slicewise.gpu.mig_plan:
        layout: "{{ _mig_goal.layout }}"
        protect: "{{ mig_protect }}"
        services: "{{ mig_services | default(omit) }}"
        persist: false
      register: _mig_route
      failed_when: _mig_route.status not in ['converged', 'differs']

    - name: Note that the host is between two layouts
      ansible.builtin.set_fact:
        _mig_applied:
          previous_layout: "{{ _mig_applied.previous_layout | default(_mig_route.previous_layout) }}"

    # All at once, or a second GPU would ask for a second reboot.
    - name: Request every mode
      slicewise.gpu.mig_mode:
        gpus: "{{ item.value }}"
        state: "{{ item.key }}"
        force: true
        protect: "{{ mig_protect }}"
        services: "{{ mig_services | default(omit) }}"
      loop: "{{ _mig_route.mode_changes | dict2items | selectattr('value') | list }}"
      loop_control:
        label: "{{ item.key }}"
      register: _mig_modes

    - name: Store the new modes, so that an older layout does not undo them
      ansible.builtin.import_tasks: persist.yml

    - name: Reboot, unless the holder has let go meanwhile
      ansible.builtin.import_tasks: reboot.yml
      when: _mig_modes.results | map(attribute='reboot_required', default=false) is any

    - name: Put back the GPUs that the layout leaves as they were
      ansible.builtin.import_tasks: put_back.yml
      vars:
        _mig_decided: "{{ _mig_route.previous_layout | default([], true) | map(attribute='gpus') | flatten }}"

    - name: Apply the layout after the reboot
      slicewise.gpu.mig_layout:
        layout: "{{ _mig_route.planned_layout | default(_mig_goal.layout, true) }}"
        protect: "{{ mig_protect }}"
        services: "{{ mig_services | default(omit) }}"

    - name: Store the layout
      ansible.builtin.import_tasks: persist.yml
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
