---
# It leaves the services stopped.
- name: Look for what a reboot, a selftest or a killed run has lost
  slicewise.gpu.gpu_restore:
    state: restored
    decided: "{{ _gpu_step.decided }}"
  check_mode: true
  changed_when: false
  register: _rollout_lost

- name: Put it back
  when: _rollout_lost.parts | default([]) | length > 0
  block:
    - name: Stop the services
      ansible.builtin.import_tasks: stop_services.yml
      when: "'mig' in _rollout_lost.parts"

    - name: Stop AMD's exporter
      ansible.builtin.import_tasks: stop_amd_exporter.yml
      when: "'amd' in _rollout_lost.parts"

    - name: Put each GPU back
      slicewise.gpu.gpu_restore:
        state: restored
        decided: "{{ _gpu_step.decided }}"
        protect: "{{ mig_protect | default(omit) }}"
        services: "{{ mig_services | default(omit) }}"
      timeout: 0  # The module keeps gpu_change_timeout itself.
