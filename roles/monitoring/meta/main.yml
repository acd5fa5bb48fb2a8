---
galaxy_info:
  author: The slicewise.gpu contributors
  description: Run Prometheus and Grafana with a dashboard and alerts that are right under MIG
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
