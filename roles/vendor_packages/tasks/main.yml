---
- name: Find the package manager
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", pkg_mgr]
  when: ansible_facts.pkg_mgr is not defined

- name: Refuse other package managers
  ansible.builtin.fail:
    msg: >-
      Packages can be installed on the Debian and Red Hat families only, and this host uses
      {{ ansible_facts.pkg_mgr }}. Wanted: {{ vendor_packages_names | join(', ') }}.
  when: ansible_facts.pkg_mgr not in ['apt', 'dnf', 'dnf5']

- name: Install what is missing
  ansible.builtin.include_tasks:
    file: "{{ 'apt' if ansible_facts.pkg_mgr == 'apt' else 'dnf' }}.yml"
