---
- name: Change with the exporter out of the way
  block:
    - name: Change the devices
      when: _amd_partition_goal.disruptive
      block:
        - name: Stop AMD's exporter
          slicewise.gpu.dcgm_service:
            state: stopped
            units: "{{ amd_partition_services or [] }}"

        - name: Switch the compute modes
          slicewise.gpu.amd_partition:
            layout: "{{ _amd_partition_goal.layout }}"
            protect: "{{ amd_partition_protect }}"
            services: "{{ amd_partition_services }}"
          register: _amd_partition_applied
          failed_when:
            - _amd_partition_applied is failed
            # A job came too late to hold back every GPU. What was reached is stored, and the second plan defers the host.
            - _gpu_step.going_back or not (_amd_partition_applied is changed and _amd_partition_applied.busy_gpus is defined)

    - name: Bring the AMD boot unit in line
      slicewise.gpu.amd_boot:
        state: "{{ _amd_partition_goal.boot_state }}"
        layout: "{{ _amd_partition_applied.reached_layout | default(_amd_partition_goal.layout) or amd_partition_layout | default(omit) }}"
      register: _amd_partition_stored
      when: _amd_partition_goal.boot_state in ['present', 'absent']
  always:
    - name: Restore AMD's exporter
      slicewise.gpu.dcgm_service:
        state: restored
      when:
        - _amd_partition_goal.disruptive or 'services' in _gpu_step.plan.drift or 'interrupted' in _gpu_step.plan.drift
        # Modes that cannot be stored go back. The disk may have no room to record a second stop.
        - not (_amd_partition_stored is failed and _amd_partition_applied is changed and not _gpu_step.going_back)
