# docker build -t linalgd:0.1.0 .
# docker build -t linalgd:0.1.0-cuda --target cuda .

# Supplies Go, make, gcc and the root certificates.
ARG GO_IMAGE=golang:1.26-bookworm
# Need supply nothing, since the CPU binaries are static.
ARG CPU_IMAGE=scratch
# Supplies cuBLAS 12 or 13; docs/cuda.md lists the versions to avoid. Its glibc must be no older than GO_IMAGE's.
ARG CUDA_IMAGE=nvidia/cuda:12.9.2-runtime-ubuntu24.04
# Supplies cuda.h, to the build alone.
ARG CUDA_DEVEL_IMAGE=nvidia/cuda:12.9.2-devel-ubuntu24.04

FROM ${GO_IMAGE} AS build
ARG VERSION=unknown
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make build VERSION="${VERSION}"

FROM ${CUDA_DEVEL_IMAGE} AS cuda-devel

FROM build AS build-cuda
ARG VERSION=unknown
COPY --from=cuda-devel /usr/local/cuda/include/cuda.h /opt/cuda/
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make cuda VERSION="${VERSION}" CUDA_INCLUDE=/opt/cuda

FROM ${CUDA_IMAGE} AS cuda
COPY --from=build-cuda /src/bin/linalgd-cuda /usr/local/bin/linalgd
COPY --from=build-cuda /src/bin/linalgctl /usr/local/bin/
ENV LINALGD_LISTEN=:7070 LINALGD_METRICS_LISTEN=:7071
EXPOSE 7070 7071
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/linalgd"]

# Last, and so the default.
FROM ${CPU_IMAGE} AS cpu
# The roots that linalgctl --tls trusts.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/linalgd /src/bin/linalgctl /usr/local/bin/
ENV LINALGD_LISTEN=:7070 LINALGD_METRICS_LISTEN=:7071
EXPOSE 7070 7071
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/linalgd"]
