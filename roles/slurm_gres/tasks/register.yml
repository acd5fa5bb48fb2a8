---
- name: Let the site write its own slurm.conf
  ansible.builtin.include_tasks: site.yml
  when: _slurm_gres_own.cluster.config_tasks

- name: Publish the node's devices and confirm them
  module_defaults:
    slicewise.gpu.slurm_gres_host:
      name: "{{ _slurm_gres_own.name }}"
      settings: "{{ _slurm_gres_earlier_settings | default(_slurm_gres_settings, true) }}"
      cluster: "{{ _slurm_gres_cluster }}"
      shared_config: "{{ slurm_gres_shared_config }}"
    slicewise.gpu.slurm_node:
      name: "{{ _slurm_gres_own.name }}"
  block:
    - name: Describe the node as it is now
      slicewise.gpu.slurm_gres_host:
        state: planned
        host: "{{ inventory_hostname }}"
        groups: "{{ group_names }}"
        partitions: "{{ slurm_gres_partitions }}"
      register: _slurm_gres_described

    - name: Update the controller
      ansible.builtin.import_tasks: controller.yml
      vars:
        _slurm_gres_source: _slurm_gres_described

    - name: Stop if the controller did not take the node
      ansible.builtin.fail:
        msg: "{{ _slurm_gres_verdict.summary }}"
      when: _slurm_gres_verdict.status not in ['converged', 'differs']

    # A new node can be drained only now. For the others this notes a reason that was set meanwhile.
    - name: Keep jobs off the node until it is confirmed
      slicewise.gpu.slurm_node:
        state: drained
      delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
      when: _gpu_plan_slurm.disruptive

    - name: Write the node's files and start slurmd
      slicewise.gpu.slurm_gres_host:
        state: started
        include_text: "{{ _slurm_gres_answer.include_text | default(omit, true) }}"
      register: _slurm_gres_started

    - name: Confirm the registered GRES and give the node back
      slicewise.gpu.slurm_node:
        state: undrained
        gres: "{{ _slurm_gres_described.report.gres }}"
        started_after: "{{ _slurm_gres_started.started | default(omit, true) }}"
        timeout: "{{ _slurm_gres_own.pacing.slurm_gres_register_timeout }}"
      delegate_to: "{{ _slurm_gres_own.cluster.controller }}"
      register: _slurm_gres_confirmed
      when: (_gpu_plan_slurm.disruptive or _gpu_plan_slurm.held) and _slurm_gres_started is reachable

    - name: Count a lost connection as a failure
      ansible.builtin.fail:
        msg: "Lost the connection: {{ _slurm_gres_confirmed.msg | default(_slurm_gres_started.msg) }}"
      when: _slurm_gres_started is unreachable or _slurm_gres_confirmed is unreachable
