---
- name: Make sure that no GPU runs a job
  slicewise.gpu.gpu_idle_info:
    protect: "{{ mig_protect | default(omit) }}"
    # They are stopped by now, so whatever lives on in them is a job.
    services: []
