---
# Written by the slicewise.gpu Ansible collection. These alerts need recording.yml and layout.yml.
# Exporters before 4.8.3, which have the label Hostname, give the DCGM_EXP_* counts of slices to the wrong GPUs.
groups:
  - name: slicewise.gpu.alerts
    rules:
      # The gauge keeps its last code for good, so only a change of it counts.
      # The exporter's own count sees a repeat of one code, which the gauge cannot.
      # It reads the exporter's series, which no name changes, and which may be of a partitioned GPU itself.
      - alert: GpuXidError
        expr: |
          max by (host, gpu_vendor, gpu, xid) (DCGM_EXP_XID_ERRORS_COUNT{gpu_vendor="nvidia", xid!="0"}) > 0
            unless on (host) DCGM_EXP_XID_ERRORS_COUNT{Hostname!="", GPU_I_ID!=""}
          or count_values by (host, gpu_vendor, gpu) ("xid",
            (DCGM_FI_DEV_XID_ERRORS{gpu_vendor="nvidia"} > 0
              unless on (host, gpu, GPU_I_ID, GPU_CI_ID)
              max by (host, gpu, GPU_I_ID, GPU_CI_ID) (DCGM_FI_DEV_XID_ERRORS{gpu_vendor="nvidia"})
              == max by (host, gpu, GPU_I_ID, GPU_CI_ID) (DCGM_FI_DEV_XID_ERRORS{gpu_vendor="nvidia"} offset 5m))
            and on (host, gpu_vendor, gpu) gpu:info offset 5m)
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.host }} reported XID {{ $labels.xid }}.

      - alert: GpuUncorrectableEccError
        expr: increase(gpu:uncorrectable_ecc_errors:total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.host }} had an uncorrectable memory error.

      - alert: GpuRowRemapFailure
        expr: max by (host, gpu_vendor, gpu) (gpu:row_remap_failed) > 0
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.host }} could not remap a failing memory row.

      # Running at the power cap is normal and does not count. One event stays in the count for five minutes.
      - alert: GpuThrottled
        expr: |
          max by (host, gpu_vendor, gpu) (
            DCGM_EXP_CLOCK_EVENTS_COUNT{gpu_vendor="nvidia", clock_event=~"hw_.*|sw_thermal"}) > 0
            unless on (host) DCGM_EXP_CLOCK_EVENTS_COUNT{Hostname!="", GPU_I_ID!=""}
          or max by (host, gpu_vendor, gpu) (rate(DCGM_FI_DEV_THERMAL_VIOLATION{gpu_vendor="nvidia"}[5m])) / 1e9 > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.host }} is slowed by heat or by its power supply.

      - alert: GpuExporterDown
        expr: max by (host, gpu_vendor) (up{gpu_vendor!=""}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.gpu_vendor }} exporter of {{ $labels.host }} does not answer.

      - alert: GpuSlicesMissing
        expr: |
          (gpu:planned_slices:count - (gpu:slices:count or gpu:planned_slices:count * 0)) > 0
          and on (host, gpu_vendor) up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.host }} lacks {{ $value }} of the slices in its layout.
