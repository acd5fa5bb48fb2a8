---
ancestor: null
releases:
  1.0.0:
    release_date: "2026-12-25"
    changes:
      release_summary: >-
        The first release. It partitions NVIDIA and AMD GPUs across a fleet from inventory, and keeps containers,
        Slurm and monitoring in step. It also plans capacity, draws a fleet report, and has templates for AWX.
