ARG BASE=debian:12-slim
# The same Debian release with micromamba, which fetches GCC and CMake from conda-forge.
ARG BUILD_BASE=mambaorg/micromamba:2.9.0-debian12-slim

FROM ${BUILD_BASE} AS build
USER root
WORKDIR /src
COPY scripts/install.sh scripts/
COPY scripts/packages/build.txt scripts/packages/
RUN bash -ec 'source scripts/install.sh; use_toolchain'
COPY . .
RUN ./dev install /out
# List the packages that provide the shared libraries that the binaries link.
RUN objdump --private-headers /out/bin/* | awk '$1 == "NEEDED" { print "*/" $2 }' \
  | xargs dpkg-query --search | cut --delimiter=: --fields=1 | sort --unique >runtime.txt

FROM ${BASE}
COPY --from=build /src/runtime.txt /tmp/
RUN apt-get update \
 && xargs apt-get install --yes --no-install-recommends </tmp/runtime.txt \
 && apt-get clean && rm -r /var/lib/apt/lists/* /tmp/runtime.txt \
 && useradd --uid 10001 --user-group --no-log-init --shell /usr/sbin/nologin minrisk \
 && install --directory --owner minrisk --group minrisk --mode 700 /var/lib/minrisk
COPY --from=build /out/bin /usr/local/bin
COPY --from=build /out/lib/minrisk /usr/local/lib/minrisk
COPY scripts/image_ready.sh /usr/local/bin/minrisk-ready

# A numeric UID, so that Kubernetes can verify that the user is not root.
USER 10001:10001
VOLUME /var/lib/minrisk
# A published port requires a non-loopback address, which the server rejects unless it is given a
# certificate and an admin token, or --insecure.
ENV MINRISK_LISTEN=0.0.0.0:50051 \
    MINRISK_METRICS_LISTEN=0.0.0.0:9464 \
    MINRISK_REGISTRY=sqlite:/var/lib/minrisk/minrisk.db
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m CMD ["minrisk-ready"]
ENTRYPOINT ["minrisk-server"]
