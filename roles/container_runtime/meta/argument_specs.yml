---
argument_specs:
  main:
    short_description: Make NVIDIA GPUs and MIG slices usable from Docker and Podman
    description:
      - Installs the NVIDIA Container Toolkit, adds its runtime to Docker, and keeps the CDI spec equal to the live devices.
      - It installs neither Docker nor Podman.
    options:
      container_runtime_repository_url:
        description:
          - NVIDIA's repository, or a mirror that has the same C(stable/deb) and C(stable/rpm) folders.
          - Empty uses the host's own repositories.
        type: str
        default: https://nvidia.github.io/libnvidia-container
      container_runtime_repository_key_url:
        description: The ASCII-armoured key that signs the repository. By default it is C(gpgkey) under the repository's URL.
        type: str
      container_runtime_version:
        description: The release of the toolkit, such as V(1.18.0-1). Empty keeps an installed one, or else takes the newest.
        type: str
        default: ""
      container_runtime_docker:
        description: Configure Docker, if it is installed.
        type: bool
        default: true
      container_runtime_default_runtime:
        description: Make C(nvidia) Docker's default runtime. V(false) leaves the default as it is.
        type: bool
        default: false
      container_runtime_allow_restart:
        description: Restart Docker, or change the toolkit's release, even though that harms running containers.
        type: bool
        default: false
      container_runtime_persist:
        description: Write the CDI spec at each boot. V(false) removes the unit that does.
        type: bool
        default: true
      container_runtime_smoke_image:
        description: An image in which C(nvidia-smi -L) is run on each device, with each engine. Empty skips the test.
        type: str
        default: ""
