apiVersion: v2
name: earlybell
description: Early warning for schools and universities, on your own Kafka and PostgreSQL.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0" # For the preStop hook's sleep.
