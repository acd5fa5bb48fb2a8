---
namespace: slicewise
name: gpu
version: 1.4.0
readme: README.md
authors:
  - The slicewise.gpu contributors
description: Partition a fleet's GPUs from inventory, with the least disruption.
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, monitoring, gpu, nvidia, mig, amd, slurm, hpc]
dependencies: {}
build_ignore:
  - .*
  - "*/.*"
  - "*.tar.gz"
  - Makefile
  - pyproject.toml
  - collections
  - context
  - demo
  - examples
  - extensions/molecule
  - gpu-adopted.yml*
  - gpu-capacity.yml*
  - gpu-metrics.csv
  - gpu-report
  - gpu-advice
  - gpu-selftest.json
  - inventory.yml
  - tests
  - twin
  - venv
