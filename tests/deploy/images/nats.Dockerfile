# Started as NATS's own image is.
ARG BASE
FROM ${BASE}
COPY nats-server /usr/local/bin/
ENTRYPOINT ["nats-server"]
