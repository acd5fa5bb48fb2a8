---
_dcgm_images:
  "3": nvcr.io/nvidia/k8s/dcgm-exporter:3.3.9-3.6.1-ubuntu22.04
  "4": nvcr.io/nvidia/k8s/dcgm-exporter:4.7.0-4.9.0-distroless
_dcgm_image: "{{ dcgm_exporter_image | default('', true) | trim or _dcgm_images[dcgm_version | int | string] }}"
_dcgm_address: "{{ dcgm_exporter_address | default('', true) | trim }}"
_dcgm_counters_file: /etc/dcgm-exporter/slicewise-counters.csv
# In check mode, a host without the packages has no units to look at.
_dcgm_has_units: "{{ _dcgm_host.installed or not ansible_check_mode }}"
