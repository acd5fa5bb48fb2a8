---
# For a reboot that is not about MIG. `_mig_slices` is what the GPUs hold, which no boot unit may know of.
- name: Empty the host
  ansible.builtin.import_tasks: vacate.yml

- name: Reboot with the services out of the way
  block:
    - name: Stop the services
      ansible.builtin.import_tasks: stop_services.yml

    - name: Reboot
      ansible.builtin.import_tasks: reboot.yml

    - name: Put the slices back
      slicewise.gpu.mig_layout:
        layout: "{{ _mig_slices }}"
        protect: "{{ mig_protect }}"
        services: "{{ mig_services | default(omit) }}"
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
