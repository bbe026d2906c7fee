# The default image for sandboxes: a shell, git, and toolchains for C, Python and Node.js. `make image` builds it.
# Fleet copies its own program in when a container starts, so any other Linux image with /bin/sh does as well.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

ARG PACKAGES="build-essential ca-certificates curl git jq nodejs npm procps python3 python3-pip python3-venv ripgrep unzip"
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ${PACKAGES} \
    && rm -rf /var/lib/apt/lists/*

# The root is read-only, so packages install under the home folder that Fleet makes in /tmp.
ENV LANG=C.UTF-8 \
    PATH=/tmp/.home/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    PIP_BREAK_SYSTEM_PACKAGES=1 \
    npm_config_prefix=/tmp/.home/.local
USER nobody
