# Stands in for Jaeger's own image. The folders are laid out as in Cargo's target folder.
ARG BASE
FROM ${BASE}
COPY . /opt/
USER 10001
# As a container's first process it would ignore SIGTERM.
STOPSIGNAL SIGKILL
ENTRYPOINT ["/opt/debug/fleet-jaeger-image"]
