---
platforms:
  - &host
    name: converged
    gpus: [a100-80gb, h100-80gb]
    docker: true
    files: [files]
    repositories:
      toolkit/stable/deb/{arch}: packages
    vars:
      gpu_containers: true
      container_runtime_repository_url: "{{ lab_repository_url }}/toolkit"
      container_runtime_repository_key_url: "{{ lab_repository_url }}/gpgkey"
      mig_layout:
        - gpus: [0]
          instances: {3g: 2}
  - <<: *host
    name: fresh
