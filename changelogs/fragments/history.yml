---
major_changes:
  - >-
    The new playbook advise says which layouts to have. It reads past jobs from Slurm's accounting, with Jobstats'
    figures where there are any, or from a file, and each device's use from Prometheus. It shows the GPU hours given
    and used by profile, model and user, and the devices that stayed idle. It changes no host. AWX has the template
    GPU advise for it, after a new import of templates.yml.
