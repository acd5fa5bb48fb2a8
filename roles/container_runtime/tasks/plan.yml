---
- name: Plan Docker and the CDI spec  # noqa: var-naming[no-role-prefix]
  slicewise.gpu.container_runtime:
    docker: "{{ container_runtime_docker }}"
    default_runtime: "{{ container_runtime_default_runtime }}"
    allow_restart: "{{ container_runtime_allow_restart }}"
    persist: "{{ container_runtime_persist }}"
    toolkit_version: "{{ _container_runtime_version }}"
    plan: true
  register: _gpu_plan_containers
