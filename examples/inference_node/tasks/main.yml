---
- name: Slice the GPUs
  slicewise.gpu.mig_layout:
    layout: "{{ inference_node_slices }}"
