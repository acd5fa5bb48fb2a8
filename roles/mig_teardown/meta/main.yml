---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Return a host's GPUs to whole GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
