"""The log between producers and agents: Apache Kafka, or a journal in the data folder."""
