route:
  receiver: tickets
  group_by: [alertname]
  repeat_interval: 24h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      repeat_interval: 4h

# When the store or the broker is down, page for that and not for all that follows.
inhibit_rules:
  - source_matchers: [alertname="EarlybellNotReady", check=~"store|broker"]
    target_matchers:
      - alertname=~"Earlybell(PartitionsUnowned|GatewayRefusing|LagGrowing|LatencyHigh)"

# Nobody is told until each receiver says how. For example:
#   email_configs:
#     - { to: on-call@school.example, from: alerts@school.example, smarthost: "mail.school.example:25" }
receivers:
  - name: pager
  - name: tickets
