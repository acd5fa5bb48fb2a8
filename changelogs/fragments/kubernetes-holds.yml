---
bugfixes:
  - A damaged slicewise.gpu/hold annotation on one Kubernetes node no longer stops the other nodes' changes, or a pass.
