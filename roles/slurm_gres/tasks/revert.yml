---
# The devices are about to change, and slurmd would answer the controller with those that it found at its start.
- name: Stop slurmd
  slicewise.gpu.slurm_gres_host:
    state: stopped
    from_variables: true
  register: _slurm_gres_stopped

- name: Count a lost connection as a failure
  ansible.builtin.fail:
    msg: "Lost the connection while stopping slurmd: {{ _slurm_gres_stopped.msg }}"
  when: _slurm_gres_stopped is unreachable
