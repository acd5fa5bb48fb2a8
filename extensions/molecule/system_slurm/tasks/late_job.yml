---
- name: Start a job between the plan and the drain
  ansible.builtin.command:
    cmd: runuser -u tester -- sbatch --chdir=/tmp --job-name=late --nodelist=node1 --wrap='sleep 600'
  delegate_to: login
  changed_when: true

- name: Wait until it runs
  ansible.builtin.command:
    cmd: squeue --noheader --name=late --states=RUNNING
  delegate_to: login
  register: late
  until: late.stdout | length > 0
  retries: 60
  delay: 1
  changed_when: false
