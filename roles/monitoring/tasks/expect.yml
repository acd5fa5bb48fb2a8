---
# Runs on a GPU host after a repartition. Trouble with a server must not stop the rollout.
- name: Find the slices to expect
  ansible.builtin.import_tasks: layout.yml

- name: Update the planned slices and their names on the monitoring servers
  slicewise.gpu.monitoring_targets:
    path: "{{ hostvars[item].monitoring_dir | default(monitoring_dir) }}"
    hosts:
      - {name: "{{ inventory_hostname }}", slices: "{{ _monitoring_slices }}", names: "{{ _monitoring_names }}"}
  delegate_to: "{{ item }}"
  loop: "{{ groups[monitoring_group] }}"
  when: _monitoring_has_plan | bool
  throttle: 1
  register: _monitoring_expected
  failed_when: false
  ignore_unreachable: true

- name: Have Prometheus read them
  ansible.builtin.command:
    argv: "{{ ['docker', 'compose', '--file', _folder ~ '/compose.yml'] + _monitoring_reload }}"
  vars:
    _folder: "{{ hostvars[item].monitoring_dir | default(monitoring_dir) }}"
  delegate_to: "{{ item }}"
  loop: "{{ _monitoring_expected.results | select('changed') | map(attribute='item') | list }}"
  when: hostvars[item].monitoring_stack | default(monitoring_stack) | bool
  register: _monitoring_reloaded
  changed_when: _monitoring_reloaded.rc | default(1) == 0
  failed_when: false
  ignore_unreachable: true

- name: Name the servers that were not updated
  ansible.builtin.debug:
    msg: >-
      {{ item.item }} still expects the old slices and names of {{ inventory_hostname }}, and may raise GpuSlicesMissing.
      Run the playbook slicewise.gpu.monitoring. {{ item.stderr | default('') or item.msg | default('') }}
  loop: >-
    {{ _monitoring_expected.results | reject('skipped') | rejectattr('targets', 'defined') | list
       + _monitoring_reloaded.results | reject('skipped') | reject('changed') | list }}
  loop_control:
    label: "{{ item.item }}"
