# Stands in for Docker's own dind image.
ARG BASE
FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends docker.io && rm -rf /var/lib/apt/lists/*
