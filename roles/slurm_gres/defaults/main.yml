---
slurm_gres_controller: ""
slurm_gres_node_name: "{{ inventory_hostname_short }}"
slurm_gres_mode: auto
slurm_gres_types: {}
slurm_gres_cores: false
slurm_gres_links: false
slurm_gres_allow_unconfined: false
slurm_gres_node_options: {}
slurm_gres_config_dir: /etc/slurm
slurm_gres_bin_dir: ""
slurm_gres_take_over: false
slurm_gres_shared_config: false
slurm_gres_clients: []
slurm_gres_manage_include: true
slurm_gres_config_tasks: ""
slurm_gres_other_gres_types: []
slurm_gres_other_tres: []
slurm_gres_partitions: []
slurm_gres_qos: {}
slurm_gres_register_timeout: 120
