---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Try what the simulator assumes on one real GPU
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
