# For `promtool test rules`. Beside each series that must fire lies one that must not.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - { series: 'rig_link_up{instance="a", peer="gone"}', values: "1 0x10" }
      - { series: 'rig_link_up{instance="a", peer="restarted"}', values: "1 1 1 0 0 1x6" }
    alert_rule_test:
      - { alertname: RigLinkDown, eval_time: 2m }
      - alertname: RigLinkDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, peer: gone }
            exp_annotations: { summary: "a has no link to gone. Run `rig host doctor gone` there." }

  - interval: 1m
    input_series:
      - { series: 'rig_link_backlog_records{instance="a", peer="growing"}', values: "0+5x30" }
      - { series: 'rig_link_backlog_records{instance="a", peer="draining"}', values: "9000-100x30" }
      - { series: 'rig_link_backlog_records{instance="a", peer="steady"}', values: "3x30" }
      - { series: 'rig_link_backlog_records{instance="a", peer="burst"}', values: "0x12 100+100x18" }
    alert_rule_test:
      - { alertname: RigBacklogGrowing, eval_time: 10m }
      - alertname: RigBacklogGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, peer: growing }
            exp_annotations: { summary: "Work for growing is piling up on a. See `rig outbox` there." }

  - interval: 1m
    input_series:
      - { series: 'rig_queue_overdue_items{instance="a"}', values: "0 2x10" }
      - { series: 'rig_queue_overdue_items{instance="b"}', values: "0 1 1 1 0x7" }
    alert_rule_test:
      - { alertname: RigWorkOverdue, eval_time: 3m }
      - alertname: RigWorkOverdue
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "Overdue items on a: 2. See `rig queue overdue` there." }

  - interval: 1m
    input_series:
      - { series: 'rig_seats{instance="a", state="needs_input"}', values: "1x5" }
      - { series: 'rig_seats{instance="b", state="exited"}', values: "3x5" }
      - { series: 'rig_seats{instance="a", state="exited"}', values: "0x5" }
      - { series: 'rig_seats{instance="a", state="stopped"}', values: "4x5" }
      - { series: 'rig_seats{instance="a", state="running"}', values: "4x5" }
    alert_rule_test:
      - { alertname: RigSeatNeedsPerson, eval_time: 1m }
      - alertname: RigSeatNeedsPerson
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, state: needs_input }
            exp_annotations: { summary: "Seats in the state needs_input on a: 1. See `rig inbox` there." }
          - exp_labels: { severity: warning, instance: b, state: exited }
            exp_annotations: { summary: "Seats in the state exited on b: 3. See `rig inbox` there." }

  - interval: 1m
    input_series:
      - { series: 'up{job="rigmesh", instance="a"}', values: "0x10" }
      - { series: 'up{job="another", instance="c"}', values: "0x10" }
      - { series: 'rig_database_up{instance="a"}', values: "1x10" }
      - { series: 'rig_database_up{instance="b"}', values: "0x10" }
      - { series: 'rig_declarations_pending{instance="a"}', values: "2 1 0x8" }
      - { series: 'rig_declarations_pending{instance="b"}', values: "1x10" }
    alert_rule_test:
      - alertname: RigNodeDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, job: rigmesh, instance: a }
            exp_annotations: { summary: "a does not answer. Run `rig doctor` there." }
      - alertname: RigDatabaseDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: b }
            exp_annotations: { summary: "b cannot reach its database, and takes no work. Run `rig doctor` there." }
      - alertname: RigDeclarationPending
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "b cannot link a declared peer or boot a rig. See `rig daemon status` there." }

  - interval: 1m
    input_series:
      - { series: 'rig_alerts{instance="a", code="seat.stalled"}', values: "1x10" }
      - { series: 'rig_alerts{instance="a", code="seat.signed_out"}', values: "1 0x9" }
      - { series: 'rig_alerts{instance="a", code="seat.limited"}', values: "2x10" }
      - { series: 'rig_alerts{instance="a", code="item.stuck"}', values: "3x10" }
      - { series: 'rig_alerts{instance="a", code="mail"}', values: "4x10" }
    alert_rule_test:
      - alertname: RigSeatStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, code: seat.stalled }
            exp_annotations: { summary: "Seats with the alert seat.stalled on a: 1. See `rig inbox` there." }
      - alertname: RigSeatLimited
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, code: seat.limited }
            exp_annotations:
              { summary: "Seats whose work waits for a limit with no near end on a: 2. See `rig inbox` there." }
      - alertname: RigItemStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, code: item.stuck }
            exp_annotations: { summary: "Items with the alert item.stuck on a: 3. See `rig inbox` there." }

  - interval: 1m
    input_series:
      - { series: 'rig_budget_used_ratio{instance="a"}', values: "0.9x10" }
      - { series: 'rig_budget_used_ratio{instance="b"}', values: "1.1x10" }
      - { series: 'rig_budget_used_ratio{instance="c"}', values: "0.5x10" }
      - { series: 'rig_budget_held_seats{instance="a"}', values: "0x10" }
      - { series: 'rig_budget_held_seats{instance="b"}', values: "2x10" }
    alert_rule_test:
      - alertname: RigBudgetNearlySpent
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: info, instance: a }
            exp_annotations: { summary: "90% of a budget is spent on a. See `rig usage` there." }
      - alertname: RigBudgetReached
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations: { summary: "Seats that a budget holds on b: 2. See `rig inbox` there." }
