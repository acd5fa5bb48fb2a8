---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /shared/kubernetes/certificate.pem}
authorization: {mode: AlwaysAllow}
nodeStatusUpdateFrequency: 1s
# A test host may have no cgroup controllers.
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
# The swap, the disk and the memory are those of the outer machine, and must not decide a test.
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: "0%"}
imageGCHighThresholdPercent: 100
