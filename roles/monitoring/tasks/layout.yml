---
# The slices to expect are those of the layout, also on a host that has not reached it.
- name: Work out the layout
  slicewise.gpu.mig_plan:
    describe: true
  vars:
    mig_on_busy: fail
  register: _monitoring_plan

- name: Say why the layout is not known
  ansible.builtin.debug:
    msg: "The slices that Prometheus expects here stay as they were. {{ _monitoring_plan.summary }}"
  when: not _monitoring_has_plan | bool
