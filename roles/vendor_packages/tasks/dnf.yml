---
- name: Look for the repository among the host's own
  slicewise.gpu.package_source:
    manager: dnf
    name: "{{ _vendor_packages_stem }}"
    url: "{{ _vendor_packages_url }}"
  register: _vendor_packages_source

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
    - name: List the repository
      ansible.builtin.yum_repository:
        name: "{{ _vendor_packages_stem }}"
        description: "{{ vendor_packages_repository.name }}"
        baseurl: "{{ _vendor_packages_url }}"
        gpgcheck: true
        gpgkey: "{{ vendor_packages_repository.key_url | trim }}"
        includepkgs: "{{ vendor_packages_repository.dnf_packages | default(omit) }}"
        mode: "0644"
      when: _vendor_packages_source.is_missing

    - name: Install the packages
      ansible.builtin.dnf:
        name: "{{ vendor_packages_names }}"
        lock_timeout: "{{ vendor_packages_lock_timeout }}"
  rescue:
    - name: Leave no repository behind that may break dnf
      ansible.builtin.import_tasks: withdraw.yml
