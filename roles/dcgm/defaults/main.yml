---
dcgm_version: 4
dcgm_repository: https://developer.download.nvidia.com/compute/cuda/repos
dcgm_repository_key: ""
dcgm_lock_timeout: 600
dcgm_allow_daemon_reload: false
dcgm_groups: []

dcgm_exporter: package
dcgm_exporter_image: ""
dcgm_exporter_address: ""
dcgm_exporter_port: 9400
dcgm_exporter_extra_fields: []
dcgm_exporter_timeout: 120
