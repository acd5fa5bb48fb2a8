---
- name: Write the fleet as it is
  ansible.builtin.import_playbook: slicewise.gpu.adopt

- name: Publish what it wrote
  ansible.builtin.import_playbook: publish.yml
  vars:
    _published: "{{ gpu_adopt_file | default('', true) | trim | default('gpu-adopted.yml', true) }}"
