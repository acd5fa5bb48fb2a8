---
version: v1
mig-configs:
  "off":
    - devices: all
      mig-enabled: false
  teaching:
    - device-filter: "0x20B710DE"
      devices: all
      mig-enabled: true
      mig-devices:
        "1g.6gb": 4
    - device-filter: ["0x20B210DE", "0x233010DE:0x146310DE"]
      devices: all
      mig-enabled: true
      mig-devices:
        "1c.3g.40gb": 3
        "2g.20gb": 1
        "1g.10gb+me": 1
  by-index:
    - devices: [0, 1, 6, 7]
      mig-enabled: true
      mig-devices: {}
    - devices: [1]
      mig-enabled: true
      mig-devices:
        "7g.80gb": 1
    - device-filter: "0x20B710DE"
      devices: [0, 2]
      mig-enabled: true
      mig-devices:
        "2g.12gb": 2
