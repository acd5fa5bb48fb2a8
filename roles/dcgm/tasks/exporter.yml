---
- name: Get the image
  when: dcgm_exporter == 'container'
  block:
    - name: Look for the image
      ansible.builtin.command:
        argv: [docker, image, inspect, --format, present, "{{ _dcgm_image }}"]
      check_mode: false
      register: _dcgm_image_found
      failed_when: false
      changed_when: _dcgm_image_found.rc != 0

    - name: Pull the image
      ansible.builtin.command:
        argv: [docker, pull, --quiet, "{{ _dcgm_image }}"]
      when: _dcgm_image_found.rc != 0
      changed_when: true

- name: Make the folder of the counters file
  ansible.builtin.file:
    path: "{{ _dcgm_counters_file | dirname }}"
    state: directory
    mode: "0755"

- name: Write the counters file
  ansible.builtin.template:
    src: counters.csv.j2
    dest: "{{ _dcgm_counters_file }}"
    mode: "0644"

- name: Write the exporter's unit
  ansible.builtin.template:
    src: exporter.service.j2
    dest: /etc/systemd/system/nvidia-dcgm-exporter.service
    mode: "0644"

- name: Enable the exporter
  ansible.builtin.systemd_service:
    name: nvidia-dcgm-exporter.service
    enabled: true
  when: _dcgm_has_units | bool
