"""Arrays in, risk out. Nothing here knows of Kafka or SQL."""
