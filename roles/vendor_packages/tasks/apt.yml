---
- name: Look for the repository among the host's own
  slicewise.gpu.package_source:
    manager: apt
    name: "{{ _vendor_packages_stem }}"
    url: "{{ _vendor_packages_url }}"
    label: "{{ vendor_packages_repository.apt_label | default('') }}"
  register: _vendor_packages_source

- name: Look for missing packages
  ansible.builtin.apt:
    name: "{{ vendor_packages_names }}"
  check_mode: true
  diff: false
  register: _vendor_packages_probe
  failed_when: false # Without the repository, apt does not know the names.
  changed_when: _vendor_packages_probe is changed or _vendor_packages_probe.msg is defined

# Below 100, the rank of what is installed, apt takes a package from it only if the host has none of that name.
- name: Keep the repository from replacing the host's packages
  ansible.builtin.copy:
    dest: /etc/apt/preferences.d/{{ _vendor_packages_stem }}
    content: |
      Package: {{ vendor_packages_repository.dnf_packages | default(vendor_packages_names | join(' ')) }}
      Pin: release l={{ vendor_packages_repository.apt_label }}
      Pin-Priority: 100

      Package: *
      Pin: release l={{ vendor_packages_repository.apt_label }}
      Pin-Priority: 99
    mode: "0644"
  when:
    - vendor_packages_repository.apt_label is defined
    - _vendor_packages_source.is_ours or (_vendor_packages_probe is changed and _vendor_packages_source.is_missing)

- name: Install from the repository
  when: _vendor_packages_probe is changed and not ansible_check_mode
  block:
    - name: Add the repository
      when: _vendor_packages_source.is_missing
      block:
        - name: Fetch the signing key
          ansible.builtin.get_url:
            url: "{{ vendor_packages_repository.key_url | trim }}"
            dest: /usr/share/keyrings/{{ _vendor_packages_stem }}.asc
            force: true
            mode: "0644"

        # apt stops working when two entries give one address different keys. With both dots, the address is not
        # that of an entry which the site adds later, such as cuda-keyring's.
        - name: List the repository
          ansible.builtin.copy:
            dest: /etc/apt/sources.list.d/{{ _vendor_packages_stem }}.sources
            content: |
              Types: deb
              URIs: {{ _vendor_packages_url }}/./
              Suites: ./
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
  rescue:
    - name: Leave no source behind that may break apt
      ansible.builtin.import_tasks: withdraw.yml
