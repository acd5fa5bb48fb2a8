---
# ansible-builder build -f extensions/awx/execution-environment.yml -t slicewise-gpu-ee
#
# The collection itself comes from the project, so the image need not be built again when that is updated.
version: 3
images:
  base_image:
    name: almalinux:9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.16
  ansible_runner:
    package_pip: ansible-runner
  python: ../../requirements.txt
  system:
    - openssh-clients
    - sshpass
