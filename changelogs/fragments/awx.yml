---
minor_changes:
  - The new playbook `rollback` puts back the layouts that an earlier run published.
  - AWX has templates for `rollback`, `adopt`, `capacity`, `metrics` and `selftest`.
