# Stands in for the example's broker image on a cluster that cannot pull.
ARG BASE=debian:12-slim
FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends mosquitto mosquitto-clients \
 && rm -rf /var/lib/apt/lists/*
