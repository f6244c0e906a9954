# They hold for one `serve` as for a cluster. docs/reference/runbook.md says what to do about each.
groups:
  - name: earlybell-processes
    rules:
      - alert: EarlybellProcessDown
        expr: up{job="earlybell"} == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook: docs/reference/runbook.md#earlybellprocessdown

      - alert: EarlybellRoleMissing
        expr: |
          label_replace(absent(earlybell_check_failing{role=~"serve|worker"}), "role", "worker", "", "")
          or label_replace(absent(earlybell_check_failing{role=~"serve|gateway"}), "role", "gateway", "", "")
          or label_replace(absent(earlybell_check_failing{role=~"serve|site"}), "role", "site", "", "")
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "No {{ $labels.role }} is running."
          runbook: docs/reference/runbook.md#earlybellrolemissing

      - alert: EarlybellNotReady
        expr: earlybell_check_failing == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.check }} check fails on {{ $labels.role }} {{ $labels.instance }}."
          runbook: docs/reference/runbook.md#earlybellnotready

      - alert: EarlybellRestarting
        expr: changes(process_start_time_seconds{job="earlybell"}[30m]) > 2
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."
          runbook: docs/reference/runbook.md#earlybellrestarting

      - alert: EarlybellPartitionsUnowned
        expr: |
          max(earlybell_partitions)
          - (count(count by (partition) (earlybell_consumer_lag_messages)) or vector(0)) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions have no worker."
          runbook: docs/reference/runbook.md#earlybellpartitionsunowned

  - name: earlybell-flow
    rules:
      - alert: EarlybellLatencyHigh
        expr: histogram_quantile(0.99, sum by (le) (rate(earlybell_receipt_to_score_seconds_bucket[5m]))) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The slowest 1% of messages wait {{ $value | humanizeDuration }} for their score."
          runbook: docs/reference/runbook.md#earlybelllatencyhigh

      - alert: EarlybellLagGrowing
        expr: |
          sum(earlybell_consumer_lag_messages) > 1000
          and predict_linear(sum(earlybell_consumer_lag_messages)[10m:1m], 3600) > 1000
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} messages wait, and will not be cleared in an hour."
          runbook: docs/reference/runbook.md#earlybelllaggrowing

      - alert: EarlybellFeedSilent
        expr: |
          min by (source) (earlybell_last_event_age_seconds{source!~"file|clock|joined-course|other"}) > 12 * 3600
          unless on (source) earlybell_source_revoked == 1
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "Nothing has come from {{ $labels.source }} for {{ $value | humanizeDuration }}."
          runbook: docs/reference/runbook.md#earlybellfeedsilent

      - alert: EarlybellGatewayRefusing
        expr: |
          sum by (status) (rate(earlybell_gateway_requests_total{status!~"2.."}[5m]))
          / on () group_left sum(rate(earlybell_gateway_requests_total[5m])) > 0.05
          and sum by (status) (increase(earlybell_gateway_requests_total[5m])) > 10
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The gateway answers {{ $value | humanizePercentage }} of posts with {{ $labels.status }}."
          runbook: docs/reference/runbook.md#earlybellgatewayrefusing

      - alert: EarlybellRejections
        expr: |
          sum by (source) (increase(earlybell_gateway_items_total{result="rejected"}[1h]))
          > clamp_min(0.01 * sum by (source) (increase(earlybell_gateway_items_total[1h])), 10)
          or sum by (source) (increase(earlybell_events_total{result="rejected"}[1h]))
          > clamp_min(0.01 * sum by (source) (increase(earlybell_events_total[1h])), 10)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} items from {{ $labels.source }} were rejected in an hour."
          runbook: docs/reference/runbook.md#earlybellrejections

      - alert: EarlybellDropRefused
        expr: max(earlybell_drop_files_refused) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} dropped files were not taken."
          runbook: docs/reference/runbook.md#earlybelldroprefused

  - name: earlybell-alerts
    rules:
      - alert: EarlybellCourseSetAside
        expr: max by (course) (earlybell_course_set_aside) > 0
        labels: { severity: critical }
        annotations:
          summary: "Course {{ $labels.course }} is set aside, and raises no alerts."
          runbook: docs/reference/runbook.md#earlybellcoursesetaside

      - alert: EarlybellOutboxStuck
        expr: max by (destination) (earlybell_outbox_overdue_seconds) > 15 * 60
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "Alerts for {{ $labels.destination }} are {{ $value | humanizeDuration }} overdue."
          runbook: docs/reference/runbook.md#earlybelloutboxstuck

      - alert: EarlybellAlertFlood
        expr: |
          sum(increase(earlybell_alerts_total[1d]))
          > clamp_min(3 * (max_over_time(sum(increase(earlybell_alerts_total[1d]))[7d:1h] offset 1d) or vector(0)), 100)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanize }} alerts in a day, over three times the busiest of the week before."
          runbook: docs/reference/runbook.md#earlybellalertflood

  - name: earlybell-models
    rules:
      - alert: EarlybellDrift
        expr: sum(increase(earlybell_drift_alarms_total[1d])) > 0
        labels: { severity: warning }
        annotations:
          summary: "The online model's error has changed."
          runbook: docs/reference/runbook.md#earlybelldrift

      - alert: EarlybellModelStale
        expr: max(earlybell_model_age_seconds) > 400 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The model was trained {{ $value | humanizeDuration }} ago."
          runbook: docs/reference/runbook.md#earlybellmodelstale

      - alert: EarlybellTrainingFailed
        expr: max(earlybell_last_training_failed) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The last training failed."
          runbook: docs/reference/runbook.md#earlybelltrainingfailed

      - alert: EarlybellModelNotLoaded
        expr: sum(increase(earlybell_model_load_failures_total[1d])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A promoted model would not load."
          runbook: docs/reference/runbook.md#earlybellmodelnotloaded
