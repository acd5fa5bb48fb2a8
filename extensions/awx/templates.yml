---
# awx import -f yaml < templates.yml
#
# The organization, project, inventory and credential must exist, the last three in that organization.
# Each is named once, in the first template.
job_templates:
  - name: GPU plan
    description: Show what apply would change. It changes nothing.
    natural_key: &plan
      type: job_template
      name: GPU plan
      organization: &organization {type: organization, name: Default}
    playbook: extensions/awx/plan.yml
    <<: &common
      project: {type: project, name: slicewise.gpu, organization: *organization}
      inventory: &inventory {type: inventory, name: GPU fleet, organization: *organization}
      job_type: run
      become_enabled: true
      survey_enabled: true
      ask_inventory_on_launch: true
      ask_limit_on_launch: true
      allow_simultaneous: false
      forks: 50
      # Slices are separate jobs, so each would run batches of its own.
      job_slice_count: 1
    related:
      credentials: &credentials
        - type: credential
          name: GPU fleet
          organization: *organization
          credential_type: {type: credential_type, name: Machine, kind: ssh}
      survey_spec:
        name: GPU plan
        description: A blank answer leaves the inventory's value in force.
        spec:
          - &hosts
            variable: gpu_hosts
            question_name: Hosts
            question_description: A host pattern. Blank means every host.
            type: text
            required: false
            default: ""
          - &layout
            variable: gpu_survey_layout
            question_name: MIG layout
            question_description: >-
              For this run only, such as all-balanced or {3g: 1, 1g: 4}. Blank means each host's own.
            type: textarea
            required: false
            default: ""
          - &amd_mode
            variable: gpu_survey_amd_mode
            question_name: AMD compute mode
            question_description: For this run only, on every AMD GPU of the hosts.
            <<: &choice
              type: multiplechoice
              required: false
              default: as in inventory
            choices: [as in inventory, SPX, DPX, TPX, QPX, CPX]
          - &on_busy
            variable: gpu_survey_on_busy
            question_name: When a busy slice is in the way
            question_description: Leave the host as it is (fail), wait for the job, or skip only that GPU.
            <<: *choice
            choices: [as in inventory, fail, wait, skip]
          - variable: gpu_survey_fail_on_drift
            question_name: Fail when a host differs
            question_description: For a scheduled drift check.
            <<: *choice
            choices: &switch [as in inventory, "true", "false"]

  - name: GPU apply
    description: Give the hosts their layouts, in batches.
    natural_key: &apply {type: job_template, name: GPU apply, organization: *organization}
    playbook: extensions/awx/apply.yml
    <<: *common
    diff_mode: true
    related:
      credentials: *credentials
      survey_spec:
        name: GPU apply
        description: A blank answer leaves the inventory's value in force.
        spec: &apply_questions
          - *hosts
          - *layout
          - *amd_mode
          - *on_busy
          - &allow_reboot
            variable: gpu_survey_allow_reboot
            question_name: Allow reboots
            question_description: Only where a MIG mode or ECC needs one and every GPU of the host is idle.
            <<: *choice
            choices: *switch
          - &serial
            variable: gpu_survey_serial
            question_name: Batch sizes
            question_description: Numbers of hosts or percentages, such as 1,10%. The last one repeats.
            type: text
            required: false
            default: ""

  - name: GPU teardown
    description: Return the hosts to whole GPUs.
    natural_key: {type: job_template, name: GPU teardown, organization: *organization}
    playbook: extensions/awx/teardown.yml
    <<: *common
    diff_mode: true
    related:
      credentials: *credentials
      survey_spec:
        name: GPU teardown
        description: Every idle slice on the named hosts is destroyed.
        spec:
          - &named_hosts
            variable: gpu_hosts
            question_name: Hosts
            question_description: A host pattern. Write all to mean every host.
            type: text
            required: true
            min: 1
          - *allow_reboot
          - *serial

  - name: GPU maintain
    description: Close each host, run your tasks on it, bring its GPUs back, and open it.
    natural_key: {type: job_template, name: GPU maintain, organization: *organization}
    playbook: extensions/awx/maintain.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU maintain
        description: A host that has had the maintenance of this name is passed over.
        spec:
          - *named_hosts
          - variable: gpu_survey_maintenance
            question_name: Name
            question_description: Such as driver-580.
            type: text
            required: true
            min: 1
          - variable: gpu_survey_maintenance_tasks
            question_name: Task file
            question_description: A path in the project. Blank takes gpu_maintenance_tasks from the inventory.
            type: text
            required: false
            default: ""
          - variable: gpu_survey_maintenance_reboot
            question_name: Reboot after the tasks
            <<: *choice
            choices: *switch
          - *serial

  - name: GPU report
    description: Draw the fleet's GPUs as an HTML page, with JSON and CSV.
    natural_key: {type: job_template, name: GPU report, organization: *organization}
    playbook: extensions/awx/report.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU report
        description: The totals become the job's artifacts. The files end with the job, unless a host keeps them.
        spec:
          - *hosts
          - &keeper
            variable: gpu_survey_report_host
            question_name: Host that keeps the files
            question_description: A host of the inventory. They go to its gpu_report_keep_dir, or /var/lib/slicewise-report.
            type: text
            required: false
            default: ""

  - name: GPU monitoring
    description: Set up DCGM, its exporter, Prometheus and Grafana.
    natural_key: {type: job_template, name: GPU monitoring, organization: *organization}
    playbook: extensions/awx/monitoring.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU monitoring
        description: A blank answer leaves the inventory's value in force.
        spec:
          - *hosts
          - variable: gpu_survey_exporter
            question_name: How dcgm-exporter runs
            question_description: With none, any exporter is left alone.
            <<: *choice
            choices: [as in inventory, package, container, none]
          - variable: gpu_survey_retention
            question_name: Retention
            question_description: How long Prometheus keeps samples, such as 30d.
            type: text
            required: false
            default: ""
          - variable: gpu_survey_grafana_password
            question_name: Grafana's admin password
            question_description: 8 characters or more. Blank means the inventory's.
            type: password
            required: false
            default: ""

  - name: GPU rebalance
    description: Reshape idle on_demand slices for the jobs that wait.
    natural_key: &rebalance {type: job_template, name: GPU rebalance, organization: *organization}
    playbook: extensions/awx/rebalance.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU rebalance
        description: One pass. It never waits for a job, and never disturbs one.
        spec: [*hosts]
      schedules:
        - name: Every two minutes
          natural_key: {type: schedule, name: Every two minutes, unified_job_template: *rebalance}
          unified_job_template: *rebalance
          rrule: DTSTART:20260101T000000Z RRULE:FREQ=MINUTELY;INTERVAL=2
          # Set this to true once a pass by hand has done what you expect.
          enabled: false

  - name: GPU rollback
    description: Put back the layouts from before an earlier job.
    natural_key: {type: job_template, name: GPU rollback, organization: *organization}
    playbook: extensions/awx/rollback.yml
    <<: *common
    diff_mode: true
    related:
      credentials: *credentials
      survey_spec:
        name: GPU rollback
        description: The GPUs that the earlier job changed return to how they were before it. Give its run, or its artifacts.
        spec:
          - *hosts
          - variable: gpu_survey_run
            question_name: Run to undo
            question_description: The artifact gpu_run of that job. Or write last, and name the hosts.
            type: text
            required: false
            default: ""
          - variable: gpu_survey_artifacts
            question_name: Artifacts of the earlier job
            question_description: Only for a job that has no gpu_run. Paste them from its details, as YAML or JSON.
            type: textarea
            required: false
            default: ""
            max: 50000000
          - *on_busy
          - *allow_reboot
          - *serial

  - name: GPU adopt
    description: Write the fleet as it is, as an inventory. It changes nothing.
    natural_key: {type: job_template, name: GPU adopt, organization: *organization}
    playbook: extensions/awx/adopt.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU adopt
        description: The inventory becomes the artifact gpu_file.
        spec: [*hosts]

  - name: GPU capacity
    description: Find the layouts that meet a demand for slices. It changes nothing.
    natural_key: {type: job_template, name: GPU capacity, organization: *organization}
    playbook: extensions/awx/capacity.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU capacity
        description: The layouts become the artifact gpu_file.
        spec:
          - *hosts
          - variable: gpu_survey_demand
            question_name: Demand
            question_description: "The least number of slices, such as {1g: 40, 3g: 6}. Blank means the inventory's."
            type: textarea
            required: false
            default: ""

  - name: GPU advise
    description: Say which layouts to have, from the history of jobs. It changes nothing.
    natural_key: {type: job_template, name: GPU advise, organization: *organization}
    playbook: extensions/awx/advise.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU advise
        description: The answer and the layouts become the job's artifacts. The page ends with the job, unless a host keeps it.
        spec:
          - *hosts
          - variable: gpu_survey_days
            question_name: Days of history
            question_description: Blank means the inventory's number, or 30.
            type: text
            required: false
            default: ""
          - *keeper

  - name: GPU metrics
    description: Sample DCGM's fields into one CSV file.
    natural_key: {type: job_template, name: GPU metrics, organization: *organization}
    playbook: extensions/awx/metrics.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU metrics
        description: The file ends with the job, unless a host keeps it.
        spec:
          - *hosts
          - variable: gpu_survey_samples
            question_name: Samples
            question_description: How many to take of each GPU and slice.
            type: text
            required: false
            default: ""
          - *keeper

  - name: GPU selftest
    description: Check the collection's assumptions on one idle GPU, and put it back as it was.
    natural_key: {type: job_template, name: GPU selftest, organization: *organization}
    playbook: extensions/awx/selftest.yml
    <<: *common
    related:
      credentials: *credentials
      survey_spec:
        name: GPU selftest
        description: The findings become the artifact gpu_file.
        spec:
          - variable: gpu_hosts
            question_name: Host
            question_description: One host of the inventory.
            type: text
            required: true
            min: 1
          - variable: gpu_survey_gpu
            question_name: GPU
            question_description: Its index, UUID or PCI address.
            type: text
            required: true
            min: 1

workflow_job_templates:
  - name: GPU rollout
    description: Plan, wait for approval, then apply what was planned.
    natural_key: &rollout {type: workflow_job_template, name: GPU rollout, organization: *organization}
    organization: *organization
    inventory: *inventory
    ask_inventory_on_launch: true
    ask_limit_on_launch: true
    allow_simultaneous: false
    survey_enabled: true
    # A plan that matched no host publishes nothing, which must not leave apply unbound.
    extra_vars: |
      gpu_require_plan: true
      gpu_fail_on_drift: false
    related:
      survey_spec:
        name: GPU rollout
        description: The answers go to both plan and apply. A blank one leaves the inventory's value in force.
        spec: *apply_questions
      workflow_nodes:
        - identifier: apply
          natural_key: &apply_node {type: workflow_job_template_node, identifier: apply, workflow_job_template: *rollout}
          workflow_job_template: *rollout
          unified_job_template: *apply
        - identifier: approve
          natural_key: &approve_node {type: workflow_job_template_node, identifier: approve, workflow_job_template: *rollout}
          workflow_job_template: *rollout
          related:
            create_approval_template:
              name: Approve the GPU plan
              description: Read the summary at the end of the plan job. Only the layouts planned there are applied.
              timeout: 86400
            success_nodes: [*apply_node]
        - identifier: plan
          natural_key: {type: workflow_job_template_node, identifier: plan, workflow_job_template: *rollout}
          workflow_job_template: *rollout
          unified_job_template: *plan
          related:
            success_nodes: [*approve_node]

# A role on the workflow does not let anybody read its jobs, so each team also reads their templates.
teams:
  - name: GPU operators
    description: They launch GPU rollout.
    natural_key: {type: team, name: GPU operators, organization: *organization}
    organization: *organization
    related:
      roles:
        - {type: role, name: Execute, content_object: *rollout}
        - &read_plan {type: role, name: Read, content_object: *plan}
        - &read_apply {type: role, name: Read, content_object: *apply}

  - name: GPU approvers
    description: They read the plan of GPU rollout, and approve or deny it.
    natural_key: {type: team, name: GPU approvers, organization: *organization}
    organization: *organization
    related:
      roles:
        - {type: role, name: Approve, content_object: *rollout}
        - *read_plan
        - *read_apply
