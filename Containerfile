# docker build --file Containerfile --tag IMAGE .    (or podman build)
FROM rust:1.95-bookworm AS build
# Debian drops a package's old versions, so a pinned one would stop the build at the next security update.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends unixodbc-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package rowproof --all-features

# The pods' commands, and the reading of passwords, need sh and coreutils. Fetching the results needs tar.
FROM debian:bookworm-slim
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates unixodbc \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 rowproof \
    && useradd --no-log-init --uid 65532 --gid 65532 --create-home rowproof
COPY --from=build /source/target/release/rowproof /usr/local/bin/rowproof
USER 65532:65532
WORKDIR /home/rowproof
ENTRYPOINT ["rowproof"]
