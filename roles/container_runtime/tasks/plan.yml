---
- name: Plan Docker and the CDI spec
  slicewise.gpu.container_runtime:
    docker: "{{ container_runtime_docker }}"
    default_runtime: "{{ container_runtime_default_runtime }}"
    allow_restart: "{{ container_runtime_allow_restart }}"
    persist: "{{ container_runtime_persist }}"
    toolkit_version: "{{ _container_runtime_version }}"
  check_mode: true
  register: _container_runtime_plan
  changed_when: false
  failed_when: false

- name: Sum up the plan for containers  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    _gpu_plan_containers:
      status: >-
        {{ ('differs' if _container_runtime_plan.actions else 'converged') if 'actions' in _container_runtime_plan
           else {'invalid': 'invalid', 'busy': 'busy'}.get(_container_runtime_plan.reason | default(''), 'broken') }}
      summary: >-
        {{ _container_runtime_plan.actions | default([]) | join('; ') or _container_runtime_plan.msg | default('')
           or ('Docker waits for a restart' if _container_runtime_plan.restart_required else 'no drift') }}
      disruptive: "{{ _container_runtime_plan.stops_containers | default(false) }}"
