---
- name: Change with the exporter out of the way
  block:
    - name: Stop AMD's exporter
      slicewise.gpu.dcgm_service:
        state: stopped
        units: "{{ amd_partition_services or [] }}"
      when: _gpu_plan_amd.disruptive

    - name: Switch the compute modes
      slicewise.gpu.amd_partition:
        layout: "{{ _gpu_plan_amd.entries }}"
        protect: "{{ amd_partition_protect }}"
        services: "{{ amd_partition_services }}"
      when: _gpu_plan_amd.disruptive

    - name: Bring the AMD boot unit in line
      slicewise.gpu.amd_boot:
        state: "{{ _gpu_plan_amd.boot_state }}"
        layout: "{{ _amd_partition_way_back | default(amd_partition_layout) | default(omit) }}"
      when: "'boot' in _gpu_plan_amd.drift"
  always:
    - name: Restore AMD's exporter
      slicewise.gpu.dcgm_service:
        state: restored
      when: _gpu_plan_amd.disruptive or 'services' in _gpu_plan_amd.drift
