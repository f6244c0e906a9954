{{- if .Values.monitoring.enabled }}
{{- $name := include "earlybell.name" . }}
{{- $labels := merge (include "earlybell.labels" . | fromYaml) .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  jobLabel: app.kubernetes.io/name # The rules go by job="earlybell".
  selector:
    matchLabels: {{- include "earlybell.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - { port: http, interval: 15s }
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec: {{- .Files.Get "files/rules.yml" | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboards
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  earlybell-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
