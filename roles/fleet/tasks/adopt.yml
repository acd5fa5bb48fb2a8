---
- name: Find the variables that keep the host as it is
  slicewise.gpu.adopt_info:
  register: _fleet_found
  timeout: 600
  ignore_errors: true # A host that cannot be read is listed with the other obstacles.

- name: Find Slurm's controller  # noqa: run-once[task]
  slicewise.gpu.adopt_plan:
    step: find_clusters
    path: "{{ gpu_adopt_file }}"
  run_once: true
  register: _fleet_clusters

- name: Rehearse apply with those variables
  when: _fleet_found.variables is defined
  block:
    - name: Look in the cluster's own folder on a host without Slurm's daemons
      slicewise.gpu.adopt_info:
        slurm_folder: "{{ _fleet_clusters.folder }}"
      register: _fleet_found_again
      when: not _fleet_found.slurm.folder | default('') and _fleet_clusters.folder not in ['', '/etc/slurm']

    - name: Set the variables for this run  # noqa: var-naming[no-jinja]
      ansible.builtin.set_fact:
        "{{ item.key }}": "{{ item.value }}"
      loop: "{{ _fleet_found.kept | combine({} if _fleet_found.is_kept else _fleet_found.variables) | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

    - name: Name the node's controller  # noqa: var-naming[no-role-prefix]
      ansible.builtin.set_fact:
        slurm_gres_controller: "{{ _fleet_clusters.controllers[_fleet_found.slurm.cluster] }}"
      when:
        - _fleet_found.slurm.cluster | default('') in _fleet_clusters.controllers
        - not _fleet_found.is_kept
        - "'slurm_gres_controller' not in _fleet_found.given"

    - name: Plan every participant
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: plan_all
  rescue:
    - name: Keep the failure, and go on with the other hosts
      ansible.builtin.set_fact:
        _fleet_found:
          msg: "{{ ansible_failed_result.msg | default('Planning failed.') }}"

- name: Write the inventory file  # noqa: run-once[task]
  slicewise.gpu.adopt_plan:
    step: write
    path: "{{ gpu_adopt_file }}"
  run_once: true
  register: _fleet_adopted

- name: Fail if anything stands in the way  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: Something stands in the way of apply. See the list above, or the top of the file.
  run_once: true
  when: _fleet_adopted.obstacles | length > 0
