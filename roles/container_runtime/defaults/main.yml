---
container_runtime_repository_url: https://nvidia.github.io/libnvidia-container
container_runtime_repository_key_url: "{{ _container_runtime_site }}/gpgkey"
container_runtime_version: ""
container_runtime_docker: true
container_runtime_default_runtime: false
container_runtime_allow_restart: false
container_runtime_persist: true
container_runtime_smoke_image: ""
