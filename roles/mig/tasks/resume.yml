---
- name: Apply the layout after the reboot
  slicewise.gpu.mig_layout:
    layout: "{{ _mig_after_reboot.planned_layout | default(_mig_goal.layout, true) }}"
    protect: "{{ mig_protect }}"
    services: "{{ mig_services | default(omit) }}"

- name: Store the layout
  ansible.builtin.import_tasks: persist.yml
