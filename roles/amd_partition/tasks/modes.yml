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

    - name: Bring the AMD boot unit in line
      slicewise.gpu.amd_boot:
        state: "{{ _amd_partition_goal.boot_state }}"
        layout: "{{ _amd_partition_goal.layout or amd_partition_layout | default(omit) }}"
      when: _amd_partition_goal.boot_state in ['present', 'absent'] and _amd_partition_applied is reachable
  always:
    - name: Restore AMD's exporter
      slicewise.gpu.dcgm_service:
        state: restored
      when: _amd_partition_goal.disruptive or 'services' in _gpu_step.plan.drift
