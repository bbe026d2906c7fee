# The image for servers and workers. Its context is a folder with `fleet` and `fleet-guest`, as in a release's archive, so
# it holds the very programs that were released. `make images` builds it.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# tini reaps what git and tools leave behind. It holds the same variables as Fleet, and the kernel hides those of a program
# that its user may run but not read.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && chmod 711 /usr/bin/tini \
    && useradd --uid 10001 --user-group --home-dir /var/lib/fleet fleet \
    && install --directory --owner fleet --group fleet /var/lib/fleet

COPY fleet fleet-guest /usr/local/bin/
# Fails if the programs were built against a newer C library than BASE has.
RUN fleet --version

ENV HOME=/var/lib/fleet FLEET_STATE_DIR=/var/lib/fleet/state FLEET_LISTEN=0.0.0.0:8080
USER 10001:10001
WORKDIR /var/lib/fleet
EXPOSE 8080
ENTRYPOINT ["tini", "--", "fleet"]
CMD ["--help"]
