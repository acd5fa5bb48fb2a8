---
- name: Use the roles in a play of the site's own
  hosts: workers
  gather_facts: false
  roles:
    - role: slicewise.gpu.mig
    - role: slicewise.gpu.kubernetes_node
      kubernetes_node_pause_labels: [example.com/device-plugin]
