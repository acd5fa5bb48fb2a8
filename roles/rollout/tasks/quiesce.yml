---
- name: Stop the services
  ansible.builtin.import_tasks: stop_services.yml

- name: Look for jobs before anything is destroyed
  slicewise.gpu.gpu_restore:
    state: idle
    protect: "{{ mig_protect | default(omit) }}"
    # They are stopped by now, so whatever lives on in them is a job.
    services: []
