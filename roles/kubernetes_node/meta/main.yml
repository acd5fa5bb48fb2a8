---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Reshape the GPUs of a Kubernetes node while its other pods keep running
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
