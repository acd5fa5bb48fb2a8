---
- name: Find the package manager
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", pkg_mgr]
  when: ansible_facts.pkg_mgr is not defined

- name: Install the toolkit's packages
  ansible.builtin.include_role:
    name: slicewise.gpu.vendor_packages
  vars:
    _container_runtime_here: "{{ _container_runtime_family['apt' if ansible_facts.pkg_mgr == 'apt' else 'dnf'] }}"
    _container_runtime_pin: "{{ _container_runtime_version and _container_runtime_here.pin ~ _container_runtime_version }}"
    vendor_packages_names: "{{ _container_runtime_packages | product([_container_runtime_pin]) | map('join') | list }}"
    vendor_packages_repository:
      name: nvidia-container-toolkit
      url: "{{ _container_runtime_site and _container_runtime_site ~ _container_runtime_here.folder }}"
      key_url: "{{ container_runtime_repository_key_url }}"

- name: Finish with the toolkit in place
  when: not ansible_check_mode
  block:
    - name: Prepare the host for GPU containers
      ansible.builtin.import_tasks: converge.yml

    - name: Refuse a toolkit that is still not the one asked for
      ansible.builtin.fail:
        msg: >-
          The packages are installed, but nvidia-ctk or nvidia-container-runtime-hook is not on PATH, or is another
          release than container_runtime_version. Look for a copy in /usr/local/bin, or reinstall the packages.
      when: _container_runtime_result.install_required
