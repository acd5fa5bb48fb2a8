---
- name: Change with the services out of the way
  block:
    - name: Change the devices
      when: _mig_goal.disruptive
      block:
        - name: Stop the services
          ansible.builtin.import_tasks: stop_services.yml

        - name: Apply the layout
          slicewise.gpu.mig_layout:
            layout: "{{ _mig_goal.layout }}"
            on_busy: "{{ _mig_goal.on_busy }}"
            timeout: 0
            protect: "{{ mig_protect }}"
            services: "{{ mig_services | default(omit) }}"
          register: _mig_applied
          failed_when:
            - _mig_applied is failed
            - not (_mig_applied.reboot_required | default(false) and _mig_goal.through_reboot)

    - name: Store the layout
      ansible.builtin.import_tasks: persist.yml
      when: _mig_applied is reachable and not _mig_applied.reboot_required | default(false)
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
