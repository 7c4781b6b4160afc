FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs README.md ./
COPY benches benches
COPY examples examples
COPY scenarios scenarios
COPY src src
COPY tests tests
RUN cargo install --locked --path . --root /built

# It holds no server: the model needs none, and --live takes URLs.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /built/bin/simulate /usr/local/bin/
USER 65534:65534
WORKDIR /tmp
ENTRYPOINT ["simulate"]
