# promtool test rules deploy/prometheus/rules.test.yml
# Each test lists every alert that fires, so the series beside the faulty ones must stay quiet.
rule_files: [rules.yml]
evaluation_interval: 5m

tests:
  - name: processes
    interval: 1m
    input_series:
      - { series: 'up{job="earlybell", instance="dead"}', values: 1x10 0x20 }
      - { series: 'up{job="earlybell", instance="rolled"}', values: 1x28 0 0 }
      - { series: 'up{job="other", instance="dead"}', values: 0x30 }
      - { series: 'earlybell_check_failing{role="worker", check="agents"}', values: 0x10 1x20 }
      - { series: 'earlybell_check_failing{role="gateway", check="store"}', values: 0x30 }
      - { series: 'process_start_time_seconds{job="earlybell", instance="loop"}', values: 0+60x30 }
      - { series: 'process_start_time_seconds{job="earlybell", instance="rolled"}', values: 0x20 9x10 }
      - { series: earlybell_partitions, values: 2x30 }
      - { series: 'earlybell_consumer_lag_messages{partition="0", instance="a"}', values: 0x30 }
      - { series: 'earlybell_consumer_lag_messages{partition="0", instance="b"}', values: 0x30 }
    promql_expr_test:
      - expr: &firing count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { value: 1, labels: '{alertname="EarlybellProcessDown", instance="dead"}' }
          - { value: 1, labels: '{alertname="EarlybellRoleMissing", role="site"}' }
          - { value: 1, labels: '{alertname="EarlybellNotReady", role="worker", check="agents"}' }
          - { value: 1, labels: '{alertname="EarlybellRestarting", instance="loop"}' }
          - { value: 1, labels: '{alertname="EarlybellPartitionsUnowned"}' }

  - name: nothing runs
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { value: 1, labels: '{alertname="EarlybellRoleMissing", role="worker"}' }
          - { value: 1, labels: '{alertname="EarlybellRoleMissing", role="gateway"}' }
          - { value: 1, labels: '{alertname="EarlybellRoleMissing", role="site"}' }

  - name: a bad hour
    interval: 1m
    input_series:
      - &serve { series: 'earlybell_check_failing{role="serve", check="store"}', values: 0x300 }
      - { series: 'earlybell_receipt_to_score_seconds_bucket{le="5.0"}', values: 0+90x60 }
      - { series: 'earlybell_receipt_to_score_seconds_bucket{le="15.0"}', values: 0+100x60 }
      - { series: 'earlybell_receipt_to_score_seconds_bucket{le="+Inf"}', values: 0+100x60 }
      - { series: 'earlybell_consumer_lag_messages{partition="0"}', values: 0+500x60 }
      - { series: 'earlybell_last_event_age_seconds{source="moodle"}', values: 43000+60x60 }
      - { series: 'earlybell_source_revoked{source="moodle"}', values: 0x60 }
      - { series: 'earlybell_gateway_requests_total{status="200"}', values: 0+100x60 }
      - { series: 'earlybell_gateway_requests_total{status="503"}', values: 0+20x60 }
      - { series: 'earlybell_gateway_items_total{source="canvas", result="accepted"}', values: 0+10x60 }
      - { series: 'earlybell_gateway_items_total{source="canvas", result="rejected"}', values: 0x30 50x30 }
      - { series: 'earlybell_events_total{source="kafka", result="rejected"}', values: 0+1x60 }
      - { series: earlybell_drop_files_refused, values: 0x30 1x30 }
      - { series: 'earlybell_course_set_aside{course="BIO101"}', values: _x30 1x30 }
      - { series: 'earlybell_outbox_overdue_seconds{destination="email"}', values: 0+60x60 }
      - { series: 'earlybell_alerts_total{kind="stopped"}', values: 0x30 500x30 }
      - { series: earlybell_drift_alarms_total, values: 0x30 1x30 }
      - { series: earlybell_model_age_seconds, values: 35000000+60x60 }
      - { series: earlybell_last_training_failed, values: 0x30 1x30 }
      - { series: earlybell_model_load_failures_total, values: 0x30 1x30 }
    promql_expr_test:
      - expr: *firing
        eval_time: 1h
        exp_samples:
          - { value: 1, labels: '{alertname="EarlybellLatencyHigh"}' }
          - { value: 1, labels: '{alertname="EarlybellLagGrowing"}' }
          - { value: 1, labels: '{alertname="EarlybellFeedSilent", source="moodle"}' }
          - { value: 1, labels: '{alertname="EarlybellGatewayRefusing", status="503"}' }
          - { value: 1, labels: '{alertname="EarlybellRejections", source="canvas"}' }
          - { value: 1, labels: '{alertname="EarlybellRejections", source="kafka"}' }
          - { value: 1, labels: '{alertname="EarlybellDropRefused"}' }
          - { value: 1, labels: '{alertname="EarlybellCourseSetAside", course="BIO101"}' }
          - { value: 1, labels: '{alertname="EarlybellOutboxStuck", destination="email"}' }
          - { value: 1, labels: '{alertname="EarlybellAlertFlood"}' }
          - { value: 1, labels: '{alertname="EarlybellDrift"}' }
          - { value: 1, labels: '{alertname="EarlybellModelStale"}' }
          - { value: 1, labels: '{alertname="EarlybellTrainingFailed"}' }
          - { value: 1, labels: '{alertname="EarlybellModelNotLoaded"}' }

  - name: an hour that only looks bad
    interval: 1m
    input_series:
      - *serve
      # A backlog that is clearing.
      - { series: earlybell_partitions, values: 1x60 }
      - { series: 'earlybell_consumer_lag_messages{partition="0"}', values: 90000-1000x60 }
      - { series: 'earlybell_receipt_to_score_seconds_bucket{le="5.0"}', values: 0+999x60 }
      - { series: 'earlybell_receipt_to_score_seconds_bucket{le="15.0"}', values: 0+999x60 }
      - { series: 'earlybell_receipt_to_score_seconds_bucket{le="+Inf"}', values: 0+1000x60 }
      # Old files, a revoked source, and a feed that only one worker hears.
      - { series: 'earlybell_last_event_age_seconds{source="file"}', values: 999999x60 }
      - { series: 'earlybell_last_event_age_seconds{source="old"}', values: 999999x60 }
      - { series: 'earlybell_source_revoked{source="old"}', values: 1x60 }
      - { series: 'earlybell_last_event_age_seconds{source="lms", instance="a"}', values: 999999x60 }
      - { series: 'earlybell_last_event_age_seconds{source="lms", instance="b"}', values: 1x60 }
      # A stray request a minute, and a few bad items among many.
      - { series: 'earlybell_gateway_requests_total{status="401"}', values: 0+1x60 }
      - { series: 'earlybell_gateway_items_total{source="lms", result="accepted"}', values: 0+1000x60 }
      - { series: 'earlybell_gateway_items_total{source="lms", result="rejected"}', values: 0+1x60 }
      # Yesterday's alerts are raised after midnight, and sent at once.
      - { series: 'earlybell_outbox_overdue_seconds{destination="email"}', values: 0x59 3600 }
      - { series: 'earlybell_alerts_total{kind="stopped"}', values: 0x30 40x30 }
      # Counters that a restart has reset.
      - { series: earlybell_drift_alarms_total, values: 3x30 0x30 }
      - { series: earlybell_model_load_failures_total, values: 1x30 0x30 }
      - { series: earlybell_model_age_seconds, values: 30000000+60x60 }
      - { series: earlybell_last_training_failed, values: 0x60 }
      - { series: earlybell_drop_files_refused, values: 0x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 1h, exp_samples: [] }

  - name: a large campus's usual day is no flood, and four times that is
    interval: 1h
    input_series:
      - { series: 'earlybell_alerts_total{kind="stopped"}', values: 0+20x72 1440+80x24 }
    promql_expr_test:
      - expr: &flood count(ALERTS{alertname="EarlybellAlertFlood", alertstate="firing"})
        eval_time: 72h
        exp_samples: []
      - { expr: *flood, eval_time: 96h, exp_samples: [{ value: 1, labels: "{}" }] }
