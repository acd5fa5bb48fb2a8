---
- name: Install from a vendor's repository
  hosts: all
  gather_facts: false
  roles:
    - slicewise.gpu.vendor_packages
