image:
  repository: "" # Required: where you have pushed deploy/Dockerfile's image.
  tag: "" # The chart's appVersion, unless set.
  pullSecrets: []

# Any of earlybell's settings that is no secret. These three are required.
settings:
  kafka: ""
  timezone: ""
  site_url: ""

# A Secret of yours, whose keys become environment variables: EARLYBELL_DATABASE,
# EARLYBELL_SECRET_KEY (for connectors and LTI: `openssl rand -hex 32`), and any of
# EARLYBELL_KAFKA_PASSWORD, EARLYBELL_SMTP_PASSWORD, EARLYBELL_WEBHOOKS and the like.
secret: earlybell

# A Secret whose keys become files in /etc/earlybell, for certificates and `meanings`.
filesSecret: ""

# The addresses or networks from which your ingress controller connects, with commas.
trustedProxies: ""

roles:
  worker:
    replicas: 2
    resources:
      requests: { cpu: "1", memory: 2Gi }
      limits: { memory: 6Gi } # One of them also trains.
  gateway:
    replicas: 2
    resources:
      requests: { cpu: 250m, memory: 256Mi }
      limits: { memory: 2Gi }
    # Any role takes these too:
    # settings: { drop_folder: /drop }
    # volumes: [{ name: drop, persistentVolumeClaim: { claimName: drop } }]
    # volumeMounts: [{ name: drop, mountPath: /drop, readOnly: true }]
    # nodeSelector: {}
    # tolerations: []
  site:
    replicas: 2
    resources:
      requests: { cpu: 250m, memory: 768Mi }
      limits: { memory: 6Gi } # It also reads tutors' uploads.

# For the host of site_url: the gateway's addresses go to the gateways, and the rest to the sites.
ingress:
  enabled: false
  className: ""
  tlsSecret: ""
  annotations: {}

# A PodMonitor and a PrometheusRule for the Prometheus Operator, and a ConfigMap of dashboards for
# Grafana's sidecar.
monitoring:
  enabled: false
  labels: {}
