---
- name: Prepare the host for GPU containers
  ansible.builtin.import_tasks: converge.yml

- name: Install the NVIDIA Container Toolkit
  ansible.builtin.include_tasks: install.yml
  when: _container_runtime_result.install_required

- name: Run the smoke test on each device
  ansible.builtin.command:
    argv: >-
      {{ _container_runtime_smoke_options[item.0]
         + ['--rm', '--network', 'none', '--entrypoint', 'nvidia-smi', '--', _container_runtime_image, '-L'] }}
  loop: "{{ _container_runtime_result.engines | product(_container_runtime_result.devices) | list }}"
  loop_control:
    label: "{{ item.0 }} {{ item.1.selector }}"
  register: _container_runtime_smoke
  changed_when: false
  failed_when: _container_runtime_smoke.rc != 0 or item.1.uuid not in _container_runtime_smoke.stdout
  when: _container_runtime_image | length > 0 and not ansible_check_mode
