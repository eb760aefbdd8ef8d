# Where the static binary comes from: `source` compiles it here, for the platform being built;
# `host` takes what `make static` left in dist/, and needs no base image at all.
ARG BINARY=source

FROM rust:1.95 AS compiler
WORKDIR /src
COPY . .
RUN RUSTFLAGS="-C target-feature=+crt-static" \
    cargo install --locked --no-track --path crates/cli --target host-tuple --root /out

FROM scratch AS source
COPY --from=compiler /out/bin/plangate /plangate

FROM scratch AS host
ARG TARGETARCH
COPY --chmod=755 dist/${TARGETARCH}/bin/plangate /plangate

FROM ${BINARY}
LABEL org.opencontainers.image.title="plangate" \
      org.opencontainers.image.description="Approves OLM InstallPlans by policy" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE /licenses/LICENSE
# Numeric, so that the kubelet can verify runAsNonRoot. Any other user works too.
USER 65532:65532
ENTRYPOINT ["/plangate"]
CMD ["run"]
