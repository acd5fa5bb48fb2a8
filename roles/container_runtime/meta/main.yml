---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Make NVIDIA GPUs and MIG slices usable from Docker and Podman
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
