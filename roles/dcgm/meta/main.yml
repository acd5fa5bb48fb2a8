---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Install DCGM and an exporter that is right under MIG
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
