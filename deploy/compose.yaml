# earlybell and all that it needs, on one machine. See docs/reference/deployment.md.
name: earlybell

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local # It rotates.

x-earlybell: &earlybell
  <<: *service
  image: earlybell:0.1.0
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp, "/data:uid=10001,gid=10001,mode=0700"]
  cap_drop: [ALL]
  stop_grace_period: 60s
  env_file:
    - { path: earlybell.env, required: false } # Your own settings.
  environment:
    EARLYBELL_KAFKA: kafka:9092
    EARLYBELL_DATABASE: postgresql://earlybell@postgres:5432/earlybell
    PGPASSWORD: &database-password ${POSTGRES_PASSWORD:?set it in deploy/.env}
    EARLYBELL_TIMEZONE: ${TIMEZONE:?set it in deploy/.env, such as Europe/London}
    EARLYBELL_SITE_URL: ${SITE_URL:-http://127.0.0.1:8000}
  depends_on:
    kafka: { condition: service_healthy }
    postgres: { condition: service_healthy }

services:
  site:
    <<: *earlybell
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        TORCH_INDEX: ${TORCH_INDEX:?set it in deploy/.env}
    pull_policy: build
    command: [site]
    ports: ["127.0.0.1:8000:8000"]

  gateway:
    <<: *earlybell
    command: [gateway]
    ports: ["127.0.0.1:8001:8000"]

  worker:
    <<: *earlybell
    command: [worker]
    deploy: { replicas: 2 }

  kafka:
    <<: *service
    image: apache/kafka:4.1.2
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # With no replica, only the disk keeps an acknowledged event through a power cut.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/kafka/9092"]
      interval: 5s
      start_period: 1m

  postgres:
    <<: *service
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: earlybell
      POSTGRES_PASSWORD: *database-password
    shm_size: 256m
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # By TCP: while it first sets itself up, it answers on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=earlybell]
      interval: 5s
      start_period: 1m

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    ports: ["127.0.0.1:9090:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, prometheus:/prometheus]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes: [./alertmanager:/etc/alertmanager:ro, alertmanager:/alertmanager]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  kafka:
  postgres:
  prometheus:
  alertmanager:
  grafana:
