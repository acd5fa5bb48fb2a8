---
- name: Look for missing packages
  ansible.builtin.apt:
    name: "{{ vendor_packages_names }}"
  check_mode: true
  diff: false
  register: _vendor_packages_probe
  failed_when: false # Without the repository, apt does not know the names.
  changed_when: _vendor_packages_probe is changed or _vendor_packages_probe.msg is defined

- name: Install from the repository
  when: _vendor_packages_probe is changed and not ansible_check_mode
  block:
    # apt stops working when two entries give one repository different keys.
    - name: Look for the repository among the host's own
      ansible.builtin.find:
        paths: /etc/apt
        recurse: true
        patterns: ["*.list", "*.sources"]
        excludes: "{{ _vendor_packages_stem }}.sources"
        contains: "{{ _vendor_packages_line }}"
      register: _vendor_packages_listed

    - name: Add the repository
      when: _vendor_packages_url | length > 0 and _vendor_packages_listed.matched == 0
      block:
        - name: Fetch the signing key
          ansible.builtin.get_url:
            url: "{{ vendor_packages_repository.key_url | trim }}"
            dest: /usr/share/keyrings/{{ _vendor_packages_stem }}.asc
            force: true
            mode: "0644"

        - name: Rank the repository below the distribution
          ansible.builtin.copy:
            dest: /etc/apt/preferences.d/{{ _vendor_packages_stem }}
            content: |
              Package: *
              Pin: release l={{ vendor_packages_repository.apt_label }}
              Pin-Priority: 100
            mode: "0644"
          when: vendor_packages_repository.apt_label is defined

        - name: List the repository
          ansible.builtin.copy:
            dest: /etc/apt/sources.list.d/{{ _vendor_packages_stem }}.sources
            content: |
              Types: deb
              URIs: {{ _vendor_packages_url }}/
              Suites: /
              Signed-By: /usr/share/keyrings/{{ _vendor_packages_stem }}.asc
            mode: "0644"

    # Older releases of the module wait for only one of apt's locks, hence the retries.
    - name: Install the packages
      ansible.builtin.apt:
        name: "{{ vendor_packages_names }}"
        update_cache: true
        fail_on_autoremove: true
        lock_timeout: 5
      register: _vendor_packages_install
      until: >-
        _vendor_packages_install.msg | default('') is not search('Could not get lock|another process|Failed to lock')
        or 'Permission denied' in _vendor_packages_install.msg
      retries: "{{ [(vendor_packages_lock_timeout | int) // 10, 1] | max }}"
      delay: 5
