---
- name: Note what Slurm says of the node during the tasks
  ansible.builtin.shell: sinfo --noheader --Node --nodes=node2 --partition=all --format=%T >>/tmp/states
  delegate_to: head
  changed_when: true

- name: Fail as a package can
  ansible.builtin.fail:
    msg: No such package.
  when: upgrade_fails | default(false)
