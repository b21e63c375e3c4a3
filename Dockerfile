# Serves the workspace that is mounted at /workspace. docs/deploying.md says how to run it.
FROM python:3.11-slim-bookworm

# TorchServe runs on Java, and ends its workers with the `kill` of procps.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends default-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir /src && rm -rf /src

RUN useradd --uid 1000 acclimate
USER acclimate
# `docker run --user` may name a user who has no home.
ENV HOME=/tmp
WORKDIR /workspace

EXPOSE 8080
ENTRYPOINT ["tini", "--", "acclimate"]
CMD ["serve", "--host", "0.0.0.0"]
