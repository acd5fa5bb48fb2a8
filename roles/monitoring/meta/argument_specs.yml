---
argument_specs:
  main:
    short_description: Run Prometheus and Grafana with a dashboard and alerts that are right under MIG
    description:
      - Writes the targets, rules and dashboard for the hosts of C(gpu_hosts), and runs the two servers with Docker
        Compose.
      - A GPU host may set C(monitoring_address), where Prometheus reaches it. Empty means that it is not scraped.
    options:
      monitoring_group:
        description: The inventory group of the monitoring servers.
        type: str
        default: monitoring
      monitoring_dir:
        description: The folder on the server for every file of the role.
        type: str
        default: /opt/slicewise/monitoring
      monitoring_stack:
        description: Run Prometheus and Grafana. V(false) writes only the targets, rules and dashboard.
        type: bool
        default: true
      monitoring_interval:
        description: Seconds between scrapes, and between evaluations of the rules.
        type: int
        default: 15
      monitoring_amd_exporter_port:
        description: The port of AMD's exporter on a GPU host.
        type: int
        default: 5000
      monitoring_max_clock_skew:
        description: Seconds by which a host's clock may differ from the controller's without a warning.
        type: int
        default: 5
      monitoring_prometheus_image:
        description: The image of Prometheus.
        type: str
        default: prom/prometheus:v3.5.0
      monitoring_prometheus_address:
        description: The IP address that Prometheus listens on. It has no login.
        type: str
        default: 127.0.0.1
      monitoring_prometheus_port:
        description: The port that Prometheus listens on.
        type: int
        default: 9090
      monitoring_retention:
        description: How long Prometheus keeps samples.
        type: str
        default: 30d
      monitoring_alertmanagers:
        description: Alertmanagers to send alerts to, as C(HOST:PORT).
        type: list
        elements: str
        default: []
      monitoring_grafana_image:
        description: The image of Grafana.
        type: str
        default: grafana/grafana:12.2.0
      monitoring_grafana_address:
        description: The IP address that Grafana listens on.
        type: str
        default: 127.0.0.1
      monitoring_grafana_port:
        description: The port that Grafana listens on.
        type: int
        default: 3000
      monitoring_grafana_password:
        description: The password of Grafana's user C(admin), of 8 characters or more. Required with the stack.
        type: raw
        no_log: true
