# For CGI programs, set BASE_IMAGE to one that has their interpreter. See docs/install.md.
ARG BUILD_IMAGE=docker.io/library/golang:1.26
ARG BASE_IMAGE=scratch

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=0.0.0-dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -pgo=default.pgo \
        -ldflags="-s -w -X waypost/internal/cli.version=$VERSION" -o /image/usr/bin/waypost . \
    && mkdir -m 1777 /image/tmp \
    && mkdir -p /state && mkdir -m 0700 /state/waypost

FROM $BASE_IMAGE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /state/ /var/lib/
COPY deploy/container/waypost.toml /etc/waypost/
ENV STATE_DIRECTORY=/var/lib/waypost
VOLUME /var/lib/waypost
# Every command finds waypost.toml here without --config.
WORKDIR /etc/waypost
USER 65532:65532
EXPOSE 8080 8443 8443/udp
HEALTHCHECK --interval=10s --timeout=6s --start-period=30s CMD ["/usr/bin/waypost", "health"]
ENTRYPOINT ["/usr/bin/waypost"]
CMD ["serve"]
