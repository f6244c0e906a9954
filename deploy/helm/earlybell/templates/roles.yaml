{{- $repository := required "set image.repository" .Values.image.repository }}
{{- range list "kafka" "timezone" "site_url" }}
{{- $_ := required (print "set settings." .) (get $.Values.settings .) }}
{{- end }}
{{- range $role, $own := .Values.roles }}
{{- $name := printf "%s-%s" (include "earlybell.name" $) $role }}
{{- $labels := printf "%s\napp.kubernetes.io/component: %s" (include "earlybell.labels" $) $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      # A Service named earlybell-site would set EARLYBELL_SITE_PORT, which is no setting.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ $own.nodeSelector | default dict | toJson }}
      tolerations: {{ $own.tolerations | default list | toJson }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: earlybell
          image: {{ printf "%s:%s" $repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          args: [{{ $role }}]
          ports:
            - { name: http, containerPort: 8000 }
          envFrom:
            - secretRef: { name: {{ quote $.Values.secret }} }
          env:
            {{- mergeOverwrite (deepCopy $.Values.settings) ($own.settings | default dict) | include "earlybell.variables" | trim | nindent 12 }}
            {{- with $.Values.trustedProxies }}
            - { name: FORWARDED_ALLOW_IPS, value: {{ quote . }} }
            {{- end }}
          startupProbe: # A migration may run first.
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if ne $role "worker" }}
          lifecycle:
            preStop: # Requests still come until the ingress hears that this pod is going.
              sleep: { seconds: 5 }
          {{- end }}
          resources: {{ toJson $own.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: data, mountPath: /data }
            {{- if $.Values.filesSecret }}
            - { name: files, mountPath: /etc/earlybell, readOnly: true }
            {{- end }}
            {{- range $own.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        - { name: data, emptyDir: {} }
        {{- with $.Values.filesSecret }}
        - { name: files, secret: { secretName: {{ quote . }} } }
        {{- end }}
        {{- range $own.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- if ne $role "worker" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - { name: http, port: 80, targetPort: http }
{{- end }}
{{- end }}
