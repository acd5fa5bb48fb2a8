---
_container_runtime_site: "{{ container_runtime_repository_url | default('', true) | trim | regex_replace('/+$', '') }}"
_container_runtime_version: >-
  {{ container_runtime_version | default('', true) | trim | regex_replace('^v', '') | regex_replace('^[^-]+$', '\g<0>-1') }}
_container_runtime_image: "{{ container_runtime_smoke_image | default('', true) | trim }}"
_container_runtime_family:
  apt: {folder: /stable/deb/$(ARCH), pin: "="}
  dnf: {folder: /stable/rpm/$basearch, pin: "-"}
# A pin must name all four, or the package manager takes the newest of the three that the first depends on.
_container_runtime_packages:
  - nvidia-container-toolkit
  - nvidia-container-toolkit-base
  - libnvidia-container-tools
  - libnvidia-container1
_container_runtime_smoke_options:
  docker: [docker, --host, "unix:///run/docker.sock", run, --gpus, '"device={{ item.1.selector }}"']
  podman: [podman, run, --security-opt, label=disable, --device, "nvidia.com/gpu={{ item.1.selector }}"]
