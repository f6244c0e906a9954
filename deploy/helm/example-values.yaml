image:
  repository: registry.school.example/earlybell
settings:
  kafka: kafka.school.example:9092
  timezone: Europe/London
  site_url: https://earlybell.school.example
  retention_days: 730
trustedProxies: 10.244.0.0/16
ingress:
  enabled: true
  tlsSecret: earlybell-tls
monitoring:
  enabled: true
