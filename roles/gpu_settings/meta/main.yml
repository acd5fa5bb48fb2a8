---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Keep the persistence, power limit, compute mode and ECC of NVIDIA GPUs as wanted
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
