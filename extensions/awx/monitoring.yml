---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Set up monitoring
  ansible.builtin.import_playbook: slicewise.gpu.monitoring

- name: Publish the targets
  hosts: "{{ monitoring_group | default('monitoring') }}"
  gather_facts: false
  tasks:
    - name: Publish what each server scrapes
      ansible.builtin.set_stats:
        data:
          gpu_monitoring_targets: "{{ {inventory_hostname: _monitoring_targets.targets} }}"
