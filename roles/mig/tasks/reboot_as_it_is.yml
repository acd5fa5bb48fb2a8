---
# For a reboot that is not about MIG.
- name: Empty the host
  ansible.builtin.import_tasks: vacate.yml

- name: Reboot with the services out of the way
  block:
    - name: Stop the services
      ansible.builtin.import_tasks: stop_services.yml

    - name: Reboot
      ansible.builtin.import_tasks: reboot.yml

    - name: Put the slices and the settings back
      ansible.builtin.import_tasks: put_back.yml
  always:
    - name: Restore the services
      slicewise.gpu.dcgm_service:
        state: restored
