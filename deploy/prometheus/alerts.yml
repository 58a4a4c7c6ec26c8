groups:
  - name: rigmesh
    rules:
      - alert: RigNodeDown
        expr: up{job="rigmesh"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Run `rig doctor` there."

      - alert: RigDatabaseDown
        expr: rig_database_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database, and takes no work. Run `rig doctor` there."

      - alert: RigLinkDown
        expr: rig_link_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has no link to {{ $labels.peer }}. Run `rig host doctor {{ $labels.peer }}` there."

      # A burst that drains is normal, so the backlog must both rise and never have been empty.
      - alert: RigBacklogGrowing
        expr: delta(rig_link_backlog_records[10m]) > 0 and min_over_time(rig_link_backlog_records[10m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Work for {{ $labels.peer }} is piling up on {{ $labels.instance }}. See `rig outbox` there."

      - alert: RigWorkOverdue
        expr: rig_queue_overdue_items > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Overdue items on {{ $labels.instance }}: {{ $value }}. See `rig queue overdue` there."

      - alert: RigSeatNeedsPerson
        expr: rig_seats{state=~"needs_input|exited"} > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Seats in the state {{ $labels.state }} on {{ $labels.instance }}: {{ $value }}. See `rig inbox` there."

      - alert: RigSeatStalled
        expr: rig_alerts{code=~"seat.stalled|seat.signed_out"} > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Seats with the alert {{ $labels.code }} on {{ $labels.instance }}: {{ $value }}. See `rig inbox` there."

      - alert: RigSeatLimited
        expr: rig_alerts{code="seat.limited"} > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Seats whose work waits for a limit with no near end on {{ $labels.instance }}: {{ $value }}. See `rig inbox` there."

      - alert: RigItemStuck
        expr: rig_alerts{code=~"item.stuck|item.orphaned"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Items with the alert {{ $labels.code }} on {{ $labels.instance }}: {{ $value }}. See `rig inbox` there."

      - alert: RigDeclarationPending
        expr: rig_declarations_pending > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot link a declared peer or boot a rig. See `rig daemon status` there."

      - alert: RigBudgetNearlySpent
        expr: rig_budget_used_ratio >= 0.8 < 1
        for: 1m
        labels: { severity: info }
        annotations:
          summary: "{{ $value | humanizePercentage }} of a budget is spent on {{ $labels.instance }}. See `rig usage` there."

      - alert: RigBudgetReached
        expr: rig_budget_held_seats > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Seats that a budget holds on {{ $labels.instance }}: {{ $value }}. See `rig inbox` there."
