---
minor_changes:
  - The dashboard shows the names of slices, and the `gpu_device:*` series have them as the label `name`. Run the playbook
    `monitoring` once to get the new rules.
bugfixes:
  - "`dcgm_info` returns complete diagnostics whatever the exit status of `dcgmi`, and reads those of DCGM 3.0 to 3.3.1."
  - The DCGM modules judge `dcgmi` by its output and by reading back, not by its exit status alone.
  - The role `dcgm` installs the build for CUDA 12 for GPUs before Turing under driver R580, and knows the repository key
    of Ubuntu 26.04.
  - With an exporter that shows compute instances, a GPU instance has their mean load in place of the highest, new compute
    instances restart the exporter, and a GPU instance without any raises no error or alert.
  - "`GpuRowRemapFailure` fires for a partitioned GPU on XID 64, and no longer resolves when a failed GPU is partitioned."
  - A slice without a series for its memory shows in the dashboard's idle panel.
  - The `uuid` of an unpartitioned AMD GPU is the one that `ROCR_VISIBLE_DEVICES` accepts. The board's still selects it.
  - "`links` of an AMD GPU is the PCIe link of its slot, not that of the switch on the card."
