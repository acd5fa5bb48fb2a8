---
# Answers arrive as extra vars, which beat inventory even when they are blank. So each question has a variable of
# its own, and only a real answer is copied to the variable that it stands for.
- name: Take the survey's answers
  hosts: all
  gather_facts: false
  vars:
    _survey_variables:
      gpu_survey_layout: mig_layout_override
      gpu_survey_amd_mode: amd_partition_layout
      gpu_survey_on_busy: mig_on_busy
      gpu_survey_allow_reboot: mig_allow_reboot
      gpu_survey_serial: gpu_serial
      gpu_survey_fail_on_drift: gpu_fail_on_drift
      gpu_survey_run: gpu_rollback_run
      gpu_survey_artifacts: gpu_previous_layouts
      gpu_survey_maintenance: gpu_maintenance
      gpu_survey_maintenance_tasks: gpu_maintenance_tasks
      gpu_survey_maintenance_reboot: gpu_maintenance_reboot
      gpu_survey_demand: mig_demand
      gpu_survey_days: gpu_advise_days
      gpu_survey_samples: gpu_metrics_samples
      gpu_survey_gpu: gpu_selftest_gpu
      gpu_survey_exporter: dcgm_exporter
      gpu_survey_retention: monitoring_retention
      gpu_survey_grafana_password: monitoring_grafana_password
    _survey_yaml: [gpu_survey_layout, gpu_survey_artifacts, gpu_survey_demand]
  tasks:
    - name: Set the variables that were answered  # noqa: run-once[task] var-naming[no-jinja]
      ansible.builtin.set_fact:
        # Spaces stay where they are the indentation of YAML.
        "{{ item.value }}": "{{ _answer if item.key in _survey_yaml else _answer | trim }}"
      vars:
        _answer: "{{ lookup('ansible.builtin.vars', item.key, default='') }}"
      when: _answer is not none and _answer | trim not in ['', 'as in inventory']
      loop: "{{ _survey_variables | dict2items }}"
      run_once: true
      no_log: true
