---
- name: Choose the packages and check the request
  slicewise.gpu.dcgm_setup:
    state: checked
    version: "{{ dcgm_version }}"
    exporter: "{{ dcgm_exporter }}"
    exporter_port: "{{ omit if dcgm_exporter == 'none' else dcgm_exporter_port }}"
    exporter_address: "{{ _dcgm_address }}"
    repository: "{{ dcgm_repository | default('', true) }}"
    groups: "{{ dcgm_groups }}"
    allow_daemon_reload: "{{ dcgm_allow_daemon_reload }}"
  register: _dcgm_host

- name: Set up a host that has NVIDIA GPUs
  when: _dcgm_host.has_gpus
  block:
    - name: Install the packages
      ansible.builtin.include_role:
        name: slicewise.gpu.vendor_packages
      vars:
        vendor_packages_names: "{{ _dcgm_host.packages }}"
        vendor_packages_lock_timeout: "{{ dcgm_lock_timeout }}"
        vendor_packages_repository:
          name: nvidia-cuda
          url: "{{ _dcgm_host.repository_url }}"
          key_url: "{{ dcgm_repository_key | default('', true) | trim or _dcgm_host.key_url }}"
          # The repository has drivers too. The next upgrade must not replace the host's.
          apt_label: NVIDIA CUDA
          dnf_packages: datacenter-gpu-manager*

    - name: Start the host engine
      ansible.builtin.systemd_service:
        name: nvidia-dcgm.service
        enabled: true
        state: started
      when: _dcgm_has_units | bool

    - name: Configure the exporter
      ansible.builtin.import_tasks: exporter.yml
      when: dcgm_exporter != 'none'

    - name: Set groups and health watches, and check the scrape
      slicewise.gpu.dcgm_setup:
        groups: "{{ dcgm_groups }}"
        exporter_port: "{{ omit if dcgm_exporter == 'none' else dcgm_exporter_port }}"
        exporter_address: "{{ _dcgm_address }}"
        timeout: "{{ dcgm_exporter_timeout }}"
        allow_daemon_reload: "{{ dcgm_allow_daemon_reload }}"
      when: _dcgm_has_units | bool
