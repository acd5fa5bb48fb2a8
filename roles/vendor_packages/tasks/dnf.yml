---
- name: Look for missing packages
  ansible.builtin.command:
    argv: "{{ ['rpm', '--query', '--'] + vendor_packages_names }}"
  check_mode: false
  register: _vendor_packages_probe
  failed_when: false
  changed_when: _vendor_packages_probe.rc != 0

- name: Install from the repository
  when: _vendor_packages_probe is changed and not ansible_check_mode
  block:
    - name: Look for the repository among the host's own
      ansible.builtin.find:
        paths: /etc/yum.repos.d
        patterns: "*.repo"
        excludes: "{{ _vendor_packages_stem }}.repo"
        contains: "{{ _vendor_packages_line }}"
      register: _vendor_packages_listed

    - name: List the repository
      ansible.builtin.yum_repository:
        name: "{{ _vendor_packages_stem }}"
        description: "{{ vendor_packages_repository.name }}"
        baseurl: "{{ _vendor_packages_url }}"
        gpgcheck: true
        gpgkey: "{{ vendor_packages_repository.key_url | trim }}"
        includepkgs: "{{ vendor_packages_repository.dnf_packages | default(omit) }}"
        mode: "0644"
      when: _vendor_packages_url | length > 0 and _vendor_packages_listed.matched == 0

    - name: Install the packages
      ansible.builtin.dnf:
        name: "{{ vendor_packages_names }}"
        lock_timeout: "{{ vendor_packages_lock_timeout }}"
