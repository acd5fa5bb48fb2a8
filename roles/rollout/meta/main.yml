---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Plan on a fleet, then change it in batches
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
