---
- name: Drain the node and stop its slurmd
  module_defaults:
    slicewise.gpu.slurm_node:
      name: "{{ _slurm_gres_own.name }}"
      max_unavailable: "{{ _slurm_gres_own.pacing.gpu_max_unavailable }}"
  block:
    # On its own, so that the whole batch drains at once however few forks there are.
    - name: Drain the node
      slicewise.gpu.slurm_node:
        state: drained
      delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
      when: _gpu_plan_slurm.known

    - name: Wait for the node's jobs to finish
      slicewise.gpu.slurm_node:
        state: empty
        timeout: "{{ _slurm_gres_own.pacing.gpu_slurm_timeout }}"
      delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
      register: _slurm_gres_emptied
      when: _gpu_plan_slurm.known

    - name: Stop slurmd
      slicewise.gpu.slurm_gres_host:
        state: stopped
        name: "{{ _slurm_gres_own.name }}"
      register: _slurm_gres_stopped
      when: _slurm_gres_emptied is reachable

    - name: Go no further without word that the node is empty
      ansible.builtin.fail:
        msg: "Lost the connection while draining: {{ _slurm_gres_stopped.msg | default(_slurm_gres_emptied.msg) }}"
      when: _slurm_gres_emptied is unreachable or _slurm_gres_stopped is unreachable
  always:
    - name: Give a busy node back unchanged
      slicewise.gpu.slurm_node:
        state: undrained
      delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
      when:
        - _gpu_plan_slurm.known and not _slurm_gres_own.pacing.gpu_slurm_keep_drained
        - "'busy' in [_slurm_gres_emptied.reason | default(''), _slurm_gres_stopped.reason | default('')]"
