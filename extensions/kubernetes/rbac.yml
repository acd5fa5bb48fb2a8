---
# All that slicewise.gpu may do in a cluster. Apply it with `kubectl apply -f rbac.yml`.
apiVersion: v1
kind: Namespace
metadata:
  name: slicewise
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slicewise
  namespace: slicewise
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slicewise
rules:
  # To taint and pause a node, and to count those that it holds.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, patch]
  # To find the device plugin, the pods on a node, and the pods that wait.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # To keep off the nodes of NVIDIA's DRA driver.
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list]
  # Only for rebalance with Volcano or KAI: the sizes of gangs, and the limits of Volcano's queues.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [list]
  - apiGroups: [scheduling.run.ai]
    resources: [podgroups]
    verbs: [list]
  # Only for kubernetes_node_evict. Without that, leave this rule out.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slicewise
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slicewise
subjects:
  - kind: ServiceAccount
    name: slicewise
    namespace: slicewise
