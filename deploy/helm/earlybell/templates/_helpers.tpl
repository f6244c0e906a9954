{{- define "earlybell.name" -}}
{{ contains "earlybell" .Release.Name | ternary .Release.Name (print .Release.Name "-earlybell") | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "earlybell.labels" -}}
app.kubernetes.io/name: earlybell
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* Takes a map of settings. A number goes through JSON, or a large one would get an exponent. */}}
{{- define "earlybell.variables" -}}
{{- range $name, $value := . }}
{{- if regexMatch "^(database|secret_key|webhooks|chats|.*_password|.*_secret|.*_token)$" $name }}
{{- fail (printf "%s is a secret: give it as EARLYBELL_%s in the Secret that `secret` names" $name (upper $name)) }}
{{- end }}
- name: EARLYBELL_{{ upper $name }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}
