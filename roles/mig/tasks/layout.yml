---
- name: Change with the services out of the way
  block:
    - name: Change the devices
      when: _mig_goal.disruptive or _mig_goal.renames
      block:
        - name: Stop the services
          ansible.builtin.import_role:
            name: slicewise.gpu.rollout
            tasks_from: stop_services
          when: _mig_goal.disruptive

        - name: Apply the layout
          slicewise.gpu.mig_layout:
            layout: "{{ _mig_goal.layout }}"
            on_busy: "{{ _mig_goal.on_busy }}"
            timeout: "{{ mig_busy_timeout }}"
            persist: "{{ _mig_goal.persist and not _gpu_step.going_back }}"
            protect: "{{ mig_protect }}"
            services: "{{ mig_services | default(omit) }}"
          register: _mig_applied
          timeout: 0  # The module keeps gpu_change_timeout itself.
          failed_when:
            - _mig_applied is failed
            - not _mig_applied.reboot_required | default(false)
            # After a late job, what was reached is stored, and the second plan defers the host.
            - not (_mig_applied is changed and _mig_applied.busy_gpus is defined)

    - name: Store the layout, unless that is done
      ansible.builtin.import_tasks: persist.yml
      when: _mig_applied.persisted is undefined and not _mig_applied.reboot_required | default(false)
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
      # A layout that cannot be stored goes back. The disk may have no room to record a second stop.
      when: not ((_mig_stored is failed or _mig_applied.is_unstored is defined) and _mig_applied is changed and not _gpu_step.going_back)
