---
platforms:
  # The package as exporter 4.9, DCGM 4, and a whole GPU beside one of 100 W with seven slices.
  - name: gpu1
    gpus:
      - {model: a100-80gb, power_mw: 250000, temperature: 61}
      - {model: a100-80gb, power_mw: 100000, temperature: 45, instances: [1g@0, 1g@1, 1g@2, 1g@3, 1g@4, 1g@5, 1g@6]}
    repositories:
      cuda/debian13/x86_64: packages
      cuda/debian13/sbsa: packages
    vars:
      <<: &repository
        dcgm_repository: "{{ lab_repository_url }}/cuda"
        dcgm_repository_key: "{{ lab_repository_url }}/gpgkey"
      mig_layout:
        - {gpus: [1], instances: {1g: 7}}
      dcgm_groups:
        - {name: everything, devices: all}
  # The container, DCGM 3, slices of two sizes of which one has a name, and the monitoring server.
  - name: server
    groups: [monitoring]
    docker: true
    files: [server]
    gpus:
      - {model: h100-80gb, power_mw: 200000, temperature: 50, instances: [3g@4, 1g@0]}
    vars:
      <<: *repository
      mig_layout:
        - {gpus: [0], instances: [{profile: 3g, name: chat}, {profile: 1g}]}
      dcgm_version: 3
      dcgm_exporter: container
      dcgm_exporter_image: localhost/dcgm-exporter
      monitoring_prometheus_image: localhost/prometheus
      monitoring_grafana_image: localhost/grafana
      monitoring_grafana_password: "c0rrect $horse 'battery'"
      monitoring_interval: 5
  - name: amd1
    vars:
      ansible_python_interpreter: /usr/bin/amd-python
scenario:
  test_sequence: [create, prepare, converge, idempotence, verify, destroy]
