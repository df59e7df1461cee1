# fabric-sim, the provider and the stock test programs. From the root of the repository:
#   docker build -f docker/Dockerfile -t fabric-sim .
# BASE is any Debian 12 or Ubuntu 24.04 image, or later. `scripts/make-image NAME base` makes one.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY . .
RUN scripts/build && cmake --install build --prefix /stage --strip
# The packages of the libraries that we link, whose names differ from one release to the next.
RUN docker/linked-packages /stage >/stage/packages

FROM ${BASE} AS runtime
COPY --from=build /stage /usr/local
# The pattern matches nothing, and is no error, on a release that has no dapl packages.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive xargs -a /usr/local/packages \
        apt-get install -y -qq --no-install-recommends \
        ibverbs-providers ibverbs-utils iproute2 perftest rdmacm-utils '?exact-name(dapl2-utils)' \
    && rm -rf /usr/local/packages /var/lib/apt/lists/* \
    && ldconfig
USER 65534:65534
WORKDIR /tmp
CMD ["fabric-sim", "demo"]
