---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Run the site's tasks on a host that is closed and idle
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
