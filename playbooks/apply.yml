---
# A lost host must not end the run before the summary. Whether a host came through is settled by planning it again.
- name: Plan on every host
  hosts: &fleet "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Plan, and choose the batches
      ansible.builtin.import_role:
        name: slicewise.gpu.rollout
        tasks_from: triage

- name: Change the hosts that differ
  hosts: "{{ hostvars.localhost._gpu_rollout.todo | default('!all', true) }}"
  serial: "{{ hostvars.localhost._gpu_rollout.batches | default(1) }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Change one batch
      ansible.builtin.include_role:
        name: slicewise.gpu.rollout
        tasks_from: batch

- name: Sum up
  hosts: *fleet
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Report, and fail the hosts that are short of their layout
      ansible.builtin.import_role:
        name: slicewise.gpu.rollout
        tasks_from: finish
