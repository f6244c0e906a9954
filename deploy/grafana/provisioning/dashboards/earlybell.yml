apiVersion: 1
providers:
  - name: earlybell
    folder: earlybell
    type: file
    options: { path: /etc/grafana/dashboards }
