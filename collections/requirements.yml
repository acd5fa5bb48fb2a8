---
# AWX installs this file's collections when it syncs a project, and does not otherwise see that the project is one.
collections:
  - source: .
    type: dir
