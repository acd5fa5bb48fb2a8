---
- name: Plan afresh, and wait for busy slices  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.mig_plan:
    timeout: "{{ mig_busy_timeout }}"
  register: _gpu_plan_mig
  timeout: "{{ mig_busy_timeout | int + _gpu_progress.task_seconds }}"
  vars:
    _gpu_waits_for: "jobs to end. {{ _gpu_step.plan.summary }}"
