---
# A step limits its own waits. This is for a host that hangs.
_kubernetes_node_step_seconds: "{{ _gpu_step.plan.longest_step + _gpu_progress.task_seconds }}"
