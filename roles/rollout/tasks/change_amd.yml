---
- name: Note that the host is between two vendors
  ansible.builtin.set_fact:
    _rollout_half_done: true

- name: Change the AMD GPUs, or else take back the change to the NVIDIA ones
  block:
    - name: Switch the AMD GPUs
      ansible.builtin.include_role:
        name: slicewise.gpu.amd_partition

    - name: Note that both vendors are done
      ansible.builtin.set_fact:
        _rollout_half_done: false
  always:
    - name: Take back the change to the NVIDIA GPUs
      ansible.builtin.include_tasks: undo_mig.yml
      when: _rollout_half_done and not ansible_check_mode
