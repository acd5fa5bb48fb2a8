---
monitoring_group: monitoring
monitoring_dir: /opt/slicewise/monitoring
monitoring_stack: true
monitoring_interval: 15
monitoring_amd_exporter_port: 5000
monitoring_max_clock_skew: 5

monitoring_prometheus_image: prom/prometheus:v3.5.0
monitoring_prometheus_address: 127.0.0.1
monitoring_prometheus_port: 9090
monitoring_retention: 30d
monitoring_alertmanagers: []

monitoring_grafana_image: grafana/grafana:12.2.0
monitoring_grafana_address: 127.0.0.1
monitoring_grafana_port: 3000
# monitoring_grafana_password has no default.
