---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Install packages from a vendor's signed repository
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
