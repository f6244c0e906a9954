global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: earlybell # The rules go by this name.
    dns_sd_configs: # A Compose service's name has an address for each of its replicas.
      - { names: [site, gateway, worker], type: A, port: 8000, refresh_interval: 15s }
