---
inference_node_slices: {3g: 1, 1g: 3}
