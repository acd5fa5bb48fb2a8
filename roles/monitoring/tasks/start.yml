---
- name: Start the containers
  ansible.builtin.command:
    argv: "{{ _monitoring_compose + ['up', '--detach', '--quiet-pull'] }}"
  register: _monitoring_up
  changed_when: _monitoring_up.stderr is search('Created|Recreated|Started')

- name: Wait for the servers
  block:
    - name: Wait for Prometheus and Grafana
      ansible.builtin.uri:
        url: "{{ item }}"
        use_proxy: false
      loop: ["{{ _monitoring_prometheus_url }}/-/ready", "{{ _monitoring_grafana_url }}/api/health"]
      register: _monitoring_ready
      until: _monitoring_ready.status == 200
      retries: 60
      delay: 2

    # On every run, so that the files of a run that was killed take effect too.
    - name: Have Prometheus read its files again
      ansible.builtin.command:
        argv: "{{ _monitoring_compose + _monitoring_reload }}"
      changed_when: false

    - name: Wait for the first scrape of each target
      ansible.builtin.uri:
        url: "{{ _monitoring_prometheus_url }}/api/v1/targets?state=active"
        use_proxy: false
      register: _monitoring_scrapes
      until: >-
        _monitoring_scrapes.json.data.activeTargets | default([]) | rejectattr('health', '==', 'unknown')
        | map(attribute='labels.instance') | sort == _monitoring_targets.targets | map(attribute='address') | sort
      retries: "{{ monitoring_interval | int + 30 }}"
      delay: 2

    - name: Confirm that Prometheus accepted its files
      ansible.builtin.uri:
        url: "{{ _monitoring_prometheus_url }}/api/v1/status/runtimeinfo"
        use_proxy: false
      register: _monitoring_runtime
      failed_when: not _monitoring_runtime.json.data.reloadConfigSuccess | default(false)

    - name: Try the password
      ansible.builtin.uri:
        url: "{{ _monitoring_grafana_url }}/api/user"
        url_username: admin
        url_password: "{{ _monitoring_password }}"
        force_basic_auth: true
        use_proxy: false
        status_code: [200, 401]
      register: _monitoring_login
      no_log: true

    # Grafana reads the password file at its first start only.
    - name: Change the password
      ansible.builtin.command:
        argv: >-
          {{ _monitoring_compose
             + 'exec -T grafana grafana cli admin reset-admin-password --password-from-stdin'.split() }}
        stdin: "{{ _monitoring_password }}"
      when: _monitoring_login.status == 401
      changed_when: true
      no_log: true
  rescue:
    - name: Read the containers' logs
      ansible.builtin.command:
        argv: "{{ _monitoring_compose + ['logs', '--no-color', '--tail', '15'] }}"
      register: _monitoring_logs
      changed_when: false

    - name: Fail with the logs
      ansible.builtin.fail:
        msg: "{{ ['The stack did not come up. Its logs end with:'] + _monitoring_logs.stdout_lines }}"

- name: Say where things are
  ansible.builtin.debug:
    msg:
      dashboard: "{{ _monitoring_grafana_url }}/d/slicewise-gpu on {{ inventory_hostname }}"
      exporters_up: "{{ _scrapes | selectattr('health', '==', 'up') | list | length }}"
      exporters_down: "{{ dict(_down | map(attribute='labels.host') | zip(_down | map(attribute='lastError'))) }}"
  vars:
    _scrapes: "{{ _monitoring_scrapes.json.data.activeTargets }}"
    _down: "{{ _scrapes | selectattr('health', '==', 'down') | list }}"
