---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Read a whole fleet, then plan its capacity or report on it
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
