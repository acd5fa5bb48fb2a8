---
minor_changes:
  - The new variable, role and module `gpu_settings` keep persistence, the power limit, the compute mode and ECC as wanted.
  - The new key `name` of a layout gives a slice a name that lasts. It is the CDI device `slicewise.gpu/slice=NAME`, and
    works in `mig_protect`.
  - "`gpu_facts` returns `settings` and `devices[].name`, and `adopt` writes both."
