---
- name: Change with the services out of the way
  block:
    - name: Change the layout
      when: _gpu_plan_mig.disruptive
      block:
        - name: Stop the services
          ansible.builtin.import_tasks: stop_services.yml

        - name: Apply the layout
          slicewise.gpu.mig_layout:
            layout: "{{ _gpu_plan_mig.entries }}"
            on_busy: "{{ mig_on_busy }}"
            timeout: 0
            protect: "{{ mig_protect }}"
            services: "{{ mig_services | default(omit) }}"
          register: _mig_applied
          failed_when:
            - _mig_applied is failed
            - not _mig_applied.reboot_required | default(false)

        - name: Reach the mode through a reboot
          ansible.builtin.include_tasks: through_reboot.yml
          when: _mig_applied.reboot_required

    - name: Store the layout
      ansible.builtin.import_tasks: persist.yml
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
