---
major_changes:
  - >-
    The playbook advise replays the site's jobs on whole GPUs, today's layout, the best fixed mix and on_demand, and
    judges each on history that it was not fitted to. It writes a page, what users should ask for, and an inventory
    with the layouts. When the gain is in doubt, it advises leaving the fleet as it is. It needs highspy on the
    controller.
minor_changes:
  - The warning for on_demand on large Slurm nodes points to advise.
  - make demo ends with advice for a made-up month of jobs.
bugfixes:
  - >-
    The benchmarks gave a wait of 796 s for the best fixed layout on the public trace. A mix of 3g and whole GPUs
    gives 650 s, and make bench now reproduces that.
