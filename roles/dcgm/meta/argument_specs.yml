---
argument_specs:
  main:
    short_description: Install DCGM and an exporter that is right under MIG
    description:
      - Installs and starts DCGM and dcgm-exporter, keeps groups and health watches, and checks the scrape against the
        host's devices. A host without an NVIDIA GPU is passed over.
    options:
      dcgm_version:
        description: The major version of DCGM. Version 4 is matched to the driver's CUDA version.
        type: int
        choices: [3, 4]
        default: 4
      dcgm_repository:
        description:
          - NVIDIA's repositories or a mirror, with C(DISTRIBUTION/ARCHITECTURE) below it.
          - Empty adds no repository and uses the host's own.
        type: str
        default: https://developer.download.nvidia.com/compute/cuda/repos
      dcgm_repository_key:
        description: The URL of the ASCII-armoured signing key. Empty means NVIDIA's key inside the repository.
        type: str
        default: ""
      dcgm_lock_timeout:
        description: Seconds to wait while another program holds the package manager's lock.
        type: int
        default: 600
      dcgm_allow_daemon_reload:
        description: Go on even if C(systemctl daemon-reload) would take the GPUs from running containers.
        type: bool
        default: false
      dcgm_groups:
        description: Groups to keep, each with the options C(name), C(gpus) and C(devices) of the module C(dcgm_group).
        type: list
        elements: dict
        default: []
      dcgm_exporter:
        description: How dcgm-exporter runs. V(none) leaves any exporter alone.
        type: str
        choices: [package, container, none]
        default: package
      dcgm_exporter_image:
        description: The container image. Empty means a pinned image of NVIDIA's that suits O(dcgm_version).
        type: str
        default: ""
      dcgm_exporter_address:
        description: The IP address that the exporter listens on. Empty means all.
        type: str
        default: ""
      dcgm_exporter_port:
        description: The port that the exporter listens on.
        type: int
        default: 9400
      dcgm_exporter_extra_fields:
        description: More fields to export as gauges, such as V(DCGM_FI_PROF_PIPE_FP16_ACTIVE).
        type: list
        elements: str
        default: []
      dcgm_exporter_timeout:
        description: Seconds for a restarted exporter to show the host's devices.
        type: int
        default: 120
