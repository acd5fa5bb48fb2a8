---
- name: Remove the repository that this run added
  slicewise.gpu.package_source:
    manager: "{{ 'apt' if ansible_facts.pkg_mgr == 'apt' else 'dnf' }}"
    name: "{{ _vendor_packages_stem }}"
    withdraw: true
  when: _vendor_packages_source.is_missing and not _vendor_packages_source.is_ours

- name: Fail with the cause
  ansible.builtin.fail:
    msg: "{{ ansible_failed_result.msg | default('The packages could not be installed.') }}"
