---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Give a host's AMD GPUs the compute modes from inventory
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
