# From the repository's root:
#   docker build -f packaging/Dockerfile -t ichido .
#   docker run -p 8420:8420 -e ICHIDO_BROKERS=kafka:9092 -e ICHIDO_ADMIN_TOKEN ichido
# The image runs `ichido serve`. It has no Java, so `ichido dev` does not work in it.

FROM node:22-bookworm-slim AS console
WORKDIR /src/web
COPY web/package.json web/package-lock.json ./
RUN npm ci
COPY web/ ./
RUN npm run build

FROM rust:1.95-bookworm AS host
WORKDIR /src
COPY . .
COPY --from=console /src/web/dist web/dist
RUN cargo build --locked --release --package ichido

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/ichido ichido
COPY --from=host /src/target/release/ichido /usr/local/bin/
USER 10001
ENV ICHIDO_LISTEN=0.0.0.0:8420 ICHIDO_DATA_DIR=/var/lib/ichido ICHIDO_LOG_FORMAT=json
# Only a cache, but keeping it spares a restart from restoring state and compiling modules.
VOLUME /var/lib/ichido
EXPOSE 8420
ENTRYPOINT ["ichido"]
CMD ["serve"]
