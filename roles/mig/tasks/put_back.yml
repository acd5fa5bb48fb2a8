---
# It leaves the services stopped. `_mig_decided` are the GPUs whose slices a layout is about to decide.
- name: Look for what a reboot, a selftest or a killed run has lost
  slicewise.gpu.gpu_restore:
    state: restored
    decided: "{{ _mig_decided | default([]) }}"
  check_mode: true
  changed_when: false
  register: _mig_lost

- name: Put it back
  when: _mig_lost.parts | default([]) | length > 0
  block:
    - name: Stop the services
      ansible.builtin.import_tasks: stop_services.yml
      when: "'mig' in _mig_lost.parts"

    - name: Stop AMD's exporter
      slicewise.gpu.dcgm_service:
        state: stopped
        units: "{{ amd_partition_services | default(['amd-metrics-exporter', 'gpuagent']) or [] }}"
      when: "'amd' in _mig_lost.parts"

    - name: Put each GPU back
      slicewise.gpu.gpu_restore:
        state: restored
        decided: "{{ _mig_decided | default([]) }}"
        protect: "{{ mig_protect }}"
        services: "{{ mig_services | default(omit) }}"
      timeout: 0  # The module keeps gpu_change_timeout itself.
