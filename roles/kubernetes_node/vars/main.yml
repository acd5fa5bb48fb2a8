---
# A step limits its own waits. This is for a host that hangs.
_kubernetes_node_step_seconds: "{{ _gpu_turn.first_plans.kubernetes.longest_step + _gpu_turn.task_seconds }}"
