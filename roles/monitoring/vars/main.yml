---
_monitoring_pattern: "{{ gpu_hosts if gpu_hosts | default('', true) | string | trim else 'all' }}"
_monitoring_gpu_hosts: "{{ query('ansible.builtin.inventory_hostnames', _monitoring_pattern) }}"
_monitoring_has_plan: "{{ _monitoring_plan.status | default('converged') not in ['invalid', 'broken'] }}"
_monitoring_planned: "{{ _monitoring_plan.planned_gpus | default([]) }}"
# An exporter may have no series for a GPU instance without compute instances.
_monitoring_slices: >-
  {{ dict(_monitoring_planned | map(attribute='index') | map('string')
          | zip(_monitoring_planned | map(attribute='mig.instances') | map('selectattr', 'compute_instances')
                | map('list') | map('length'))) }}
# Names are those that the slices have now. Their holders stay on the host.
_monitoring_names: >-
  {{ _monitoring_plan.gpus | default([]) | map(attribute='devices') | flatten | selectattr('name')
     | map('dict2items') | map('selectattr', 'key', 'in', ['name', 'gpu', 'gpu_instance_id'])
     | map('list') | map('items2dict') | list }}
_monitoring_compose: [docker, compose, --file, "{{ monitoring_dir }}/compose.yml"]
_monitoring_reload: [exec, -T, prometheus, kill, -HUP, "1"]
_monitoring_password: "{{ monitoring_grafana_password | default('', true) | trim | string }}"

# An address as it stands before a port: to listen on, and to reach that listener from the server itself.
_monitoring_prometheus_host: >-
  {{ monitoring_prometheus_address | default('', true) | trim | regex_replace('^(.*:.*)$', '[\1]') or '127.0.0.1' }}
_monitoring_grafana_host: >-
  {{ monitoring_grafana_address | default('', true) | trim | regex_replace('^(.*:.*)$', '[\1]') or '127.0.0.1' }}
_monitoring_loopback: {"0.0.0.0": 127.0.0.1, "[::]": "[::1]"}
_monitoring_prometheus_url: >-
  http://{{ _monitoring_loopback[_monitoring_prometheus_host] | default(_monitoring_prometheus_host)
  }}:{{ monitoring_prometheus_port | int }}
_monitoring_grafana_url: >-
  http://{{ _monitoring_loopback[_monitoring_grafana_host] | default(_monitoring_grafana_host)
  }}:{{ monitoring_grafana_port | int }}

_monitoring_provisioning:
  datasources:
    apiVersion: 1
    datasources:
      # The address is in the container's environment, so that Compose restarts Grafana when it changes.
      - {name: Prometheus, uid: slicewise, type: prometheus, access: proxy, url: $PROMETHEUS_URL, isDefault: true}
  dashboards:
    apiVersion: 1
    providers:
      - {name: slicewise.gpu, type: file, options: {path: /etc/grafana/dashboards}}
