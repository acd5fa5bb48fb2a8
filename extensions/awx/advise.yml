---
- name: Take the survey's answers
  ansible.builtin.import_playbook: answers.yml

- name: Advise on layouts
  ansible.builtin.import_playbook: slicewise.gpu.advise

- name: Publish the layouts
  ansible.builtin.import_playbook: publish.yml
  vars:
    _published: "{{ gpu_advise_dir | default('', true) | trim | default('gpu-advice', true) }}/layouts.yml"

# The folder itself is copied, so that its page does not replace the report's.
- name: Keep what it wrote
  ansible.builtin.import_playbook: keep.yml
  vars:
    _kept: "{{ gpu_advise_dir | default('', true) | trim | default('gpu-advice', true) | expanduser | realpath }}"
