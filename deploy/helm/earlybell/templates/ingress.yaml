{{- if .Values.ingress.enabled }}
{{- $_ := required "set trustedProxies, or everyone would share one limit on failed sign-ins" .Values.trustedProxies }}
{{- $name := include "earlybell.name" . }}
{{- $host := (urlParse .Values.settings.site_url).hostname }}
{{- $megabytes := 0 }}
{{- range $role, $setting := dict "site" (list "upload_mb" 100) "gateway" (list "gateway_body_mb" 64) }}
{{- $settings := mergeOverwrite (deepCopy $.Values.settings) ((get $.Values.roles $role).settings | default dict) }}
{{- $megabytes = get $settings (first $setting) | default (last $setting) | ceil | max $megabytes }}
{{- end }}
{{- /* ingress-nginx takes 1 MB unless it is told. The extra one is for the rest of a form. */}}
{{- $bodySize := dict "nginx.ingress.kubernetes.io/proxy-body-size" (printf "%dm" (add1 $megabytes)) }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  labels: {{- include "earlybell.labels" . | nindent 4 }}
  annotations: {{ mergeOverwrite $bodySize .Values.ingress.annotations | toJson }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range list "/xapi" "/caliper" "/canvas" "/events" }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service: { name: {{ $name }}-gateway, port: { name: http } }
          {{- end }}
          - path: /metrics
            pathType: Prefix
            backend:
              service: { name: {{ $name }}-nowhere, port: { name: http } }
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ $name }}-site, port: { name: http } }
---
# An Ingress cannot refuse a path, so /metrics goes to a Service with no pods.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-nowhere
  labels: {{- include "earlybell.labels" . | nindent 4 }}
spec:
  ports:
    - { name: http, port: 80 }
{{- end }}
