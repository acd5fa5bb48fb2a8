---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Make GPUs and MIG slices schedulable in Slurm
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
