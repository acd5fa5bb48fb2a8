---
# For `promtool test rules`, beside the rule files that the role wrote. One sample a minute.
rule_files: [recording.yml, alerts.yml]
evaluation_interval: 1m
group_eval_order: [slicewise.gpu.recording, slicewise.gpu.alerts]
tests:
  - name: An XID alerts once for the GPU, and resolves although the gauge keeps its code
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1"}', values: 40x30}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1"}', values: 0x9 48x20}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="2"}', values: 0x9 48x20}
      # The same code again, which only the count sees.
      - series: 'DCGM_EXP_XID_ERRORS_COUNT{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1", xid="48"}'
        values: _x20 1x4 stale
      # A code from before monitoring began.
      - {series: 'DCGM_FI_DEV_GPU_TEMP{host="old", gpu_vendor="nvidia", gpu="0"}', values: 40x30}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{host="old", gpu_vendor="nvidia", gpu="0"}', values: 13x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: GpuXidError}
      - eval_time: 11m
        alertname: GpuXidError
        exp_alerts: &xid
          - exp_labels: {host: a, gpu_vendor: nvidia, gpu: "0", xid: "48", severity: warning}
            exp_annotations: {summary: GPU 0 of a reported XID 48.}
      - {eval_time: 17m, alertname: GpuXidError}
      - {eval_time: 21m, alertname: GpuXidError, exp_alerts: *xid}
      - {eval_time: 28m, alertname: GpuXidError}

  - name: A higher code that one slice keeps does not hide a new one of its neighbour
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1"}', values: 40x15}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="2"}', values: 40x15}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1"}', values: 94x15}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="2"}', values: _x10 48x5}
    alert_rule_test:
      - {eval_time: 11m, alertname: GpuXidError, exp_alerts: *xid}

  - name: A whole GPU is not blamed for the events that an exporter before 4.8.3 took from a slice
    input_series:
      - {series: 'DCGM_EXP_XID_ERRORS_COUNT{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1", Hostname="a"}', values: 0x15}
      - {series: 'DCGM_EXP_XID_ERRORS_COUNT{host="a", gpu_vendor="nvidia", gpu="1", Hostname="a", xid="31"}', values: 1x15}
      - series: 'DCGM_EXP_CLOCK_EVENTS_COUNT{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1", Hostname="a"}'
        values: 0x15
      - series: 'DCGM_EXP_CLOCK_EVENTS_COUNT{host="a", gpu_vendor="nvidia", gpu="1", Hostname="a", clock_event="hw_thermal"}'
        values: 9x15
    alert_rule_test:
      - {eval_time: 14m, alertname: GpuXidError}
      - {eval_time: 14m, alertname: GpuThrottled}

  - name: New memory errors of either vendor alert, and old ones do not
    input_series:
      - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1"}', values: 3x4 4x20}
      - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="2"}', values: 3x4 4x20}
      - {series: 'gpu_total_vram{host="b", gpu_vendor="amd", gpu_id="2", gpu_partition_id="NA"}', values: 16000x25}
      - {series: 'gpu_ecc_uncorrect_total{host="b", gpu_vendor="amd", gpu_id="2", gpu_partition_id="NA"}', values: 0x4 1x20}
      - {series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{host="a", gpu_vendor="nvidia", gpu="1"}', values: 0x4 1x5 0x14}
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuUncorrectableEccError}
      - eval_time: 6m
        alertname: GpuUncorrectableEccError
        exp_alerts:
          - exp_labels: {host: a, gpu_vendor: nvidia, gpu: "0", severity: critical}
            exp_annotations: {summary: GPU 0 of a had an uncorrectable memory error.}
          - exp_labels: {host: b, gpu_vendor: amd, gpu: "2", severity: critical}
            exp_annotations: {summary: GPU 2 of b had an uncorrectable memory error.}
      - {eval_time: 20m, alertname: GpuUncorrectableEccError}
      - eval_time: 6m
        alertname: GpuRowRemapFailure
        exp_alerts: &remap
          - exp_labels: {host: a, gpu_vendor: nvidia, gpu: "1", severity: critical}
            exp_annotations: {summary: GPU 1 of a could not remap a failing memory row.}
      - {eval_time: 20m, alertname: GpuRowRemapFailure}

  - name: A failed remap outlasts partitioning and an outage, and ends with the card
    input_series:
      - {series: 'up{host="a", gpu_vendor="nvidia"}', values: 1x9 0x4 1x9}
      - {series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{host="a", gpu_vendor="nvidia", gpu="1", UUID="x"}', values: 1x2 stale}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{host="a", gpu_vendor="nvidia", gpu="1", UUID="x"}', values: 40x9 stale _x4 40x4 stale}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{host="a", gpu_vendor="nvidia", gpu="1", UUID="y"}', values: _x20 40x4}
      # On a GPU that has no rows to remap, XID 64 is about retired pages.
      - {series: 'DCGM_FI_DEV_XID_ERRORS{host="a", gpu_vendor="nvidia", gpu="2", UUID="v"}', values: 64x24}
    alert_rule_test:
      - {eval_time: 9m, alertname: GpuRowRemapFailure, exp_alerts: *remap}
      - {eval_time: 13m, alertname: GpuRowRemapFailure, exp_alerts: *remap}
      - {eval_time: 18m, alertname: GpuRowRemapFailure, exp_alerts: *remap}
      - {eval_time: 21m, alertname: GpuRowRemapFailure}

  - name: Lasting throttling alerts, and the power cap or a single event does not
    input_series:
      - series: 'DCGM_EXP_CLOCK_EVENTS_COUNT{host="a", gpu_vendor="nvidia", gpu="0", clock_event="hw_power_brake"}'
        values: 9x15 stale
      - series: 'DCGM_FI_DEV_THERMAL_VIOLATION{host="a", gpu_vendor="nvidia", gpu="1"}'
        values: 0+30000000000x15 450000000000x15
      - series: 'DCGM_EXP_CLOCK_EVENTS_COUNT{host="a", gpu_vendor="nvidia", gpu="2", clock_event="power_cap"}'
        values: 20x30
      - series: 'DCGM_EXP_CLOCK_EVENTS_COUNT{host="a", gpu_vendor="nvidia", gpu="3", clock_event="hw_thermal"}'
        values: _x10 1x5 stale
    alert_rule_test:
      - eval_time: 14m
        alertname: GpuThrottled
        exp_alerts:
          - exp_labels: {host: a, gpu_vendor: nvidia, gpu: "0", severity: warning}
            exp_annotations: {summary: GPU 0 of a is slowed by heat or by its power supply.}
          - exp_labels: {host: a, gpu_vendor: nvidia, gpu: "1", severity: warning}
            exp_annotations: {summary: GPU 1 of a is slowed by heat or by its power supply.}
      - {eval_time: 25m, alertname: GpuThrottled}

  - name: An exporter that is down alerts, and its slices do not count as missing
    input_series:
      - {series: 'up{host="a", gpu_vendor="nvidia"}', values: 1 0x9 1x5}
      - {series: 'up{job="something-else"}', values: 0x15}
      - {series: 'gpu:planned_slices:count{host="a", gpu_vendor="nvidia", gpu="0"}', values: 7x15}
    alert_rule_test:
      - eval_time: 8m
        alertname: GpuExporterDown
        exp_alerts:
          - exp_labels: {host: a, gpu_vendor: nvidia, severity: critical}
            exp_annotations: {summary: The nvidia exporter of a does not answer.}
      - {eval_time: 8m, alertname: GpuSlicesMissing}
      - {eval_time: 12m, alertname: GpuExporterDown}

  - name: Missing slices alert until they are back, also when the GPU is gone
    input_series:
      - {series: 'up{host="a", gpu_vendor="nvidia"}', values: 1x15}
      - {series: 'gpu:planned_slices:count{host="a", gpu_vendor="nvidia", gpu="0"}', values: 2x15}
      - {series: 'gpu:planned_slices:count{host="a", gpu_vendor="nvidia", gpu="1"}', values: 7x9 stale}
      - {series: 'DCGM_FI_DEV_FB_USED{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1"}', values: 0x15}
      - {series: 'DCGM_FI_PROF_GR_ENGINE_ACTIVE{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="2"}', values: _x10 0x5}
    alert_rule_test:
      - eval_time: 8m
        alertname: GpuSlicesMissing
        exp_alerts:
          - exp_labels: {host: a, gpu_vendor: nvidia, gpu: "0", severity: warning}
            exp_annotations: {summary: GPU 0 of a lacks 1 of the slices in its layout.}
          - exp_labels: {host: a, gpu_vendor: nvidia, gpu: "1", severity: warning}
            exp_annotations: {summary: GPU 1 of a lacks 7 of the slices in its layout.}
      - {eval_time: 12m, alertname: GpuSlicesMissing}

  - name: A series for each job, a parent beside its slices and a GPU without profiling each count once
    input_series:
      - series: 'DCGM_FI_PROF_GR_ENGINE_ACTIVE{host="a", gpu_vendor="nvidia", gpu="0"}'
        values: "0.125"
      - series: >-
          DCGM_FI_PROF_GR_ENGINE_ACTIVE{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1", GPU_I_PROFILE="3g.40gb",
          hpc_job="7"}
        values: "0.5"
      - series: >-
          DCGM_FI_PROF_GR_ENGINE_ACTIVE{host="a", gpu_vendor="nvidia", gpu="0", GPU_I_ID="1", GPU_I_PROFILE="3g.40gb",
          hpc_job="8"}
        values: "0.5"
      - {series: 'DCGM_FI_DEV_GPU_TEMP{host="a", gpu_vendor="nvidia", gpu="1"}', values: "40"}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{host="a", gpu_vendor="nvidia", gpu="1"}', values: "25"}
    promql_expr_test:
      - expr: sum by (gpu, profile) (gpu_device:utilization:ratio)
        eval_time: 0m
        exp_samples:
          - {labels: '{gpu="0", profile="3g.40gb"}', value: 0.5}
          - {labels: '{gpu="1", profile="whole"}', value: 0.25}
