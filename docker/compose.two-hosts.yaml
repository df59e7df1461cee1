# Soft-RoCE between two real hosts, which must be able to reach each other's UDP port 4791. On each,
# first `sudo modprobe -a rdma_rxe rdma_ucm`, and then:
#   NETDEV=eth0 docker compose -f docker/compose.two-hosts.yaml up --build server
#   NETDEV=eth0 SERVER=192.0.2.7 docker compose -f docker/compose.two-hosts.yaml run --build client
# The device rxe_fabric stays; `sudo rdma link delete rxe_fabric` removes it.
name: fabric-sim-two-hosts

x-host: &host
  image: fabric-sim
  pull_policy: never
  network_mode: host # rxe sends nothing from any other network namespace

x-node: &node
  <<: *host
  depends_on:
    device:
      condition: service_completed_successfully
  devices: [/dev/infiniband]
  user: "0:0" # without udev's rules only root may open them
  cap_drop: [ALL]
  ulimits:
    memlock: -1

services:
  device:
    <<: *host
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE: ${BASE:-debian:12-slim}
    user: "0:0"
    cap_add: [NET_ADMIN]
    environment:
      NETDEV: ${NETDEV:?name the interface that leads to the other host}
    command:
      - sh
      - -c
      - test -e /sys/class/infiniband/rxe_fabric || rdma link add rxe_fabric type rxe netdev "$$NETDEV"

  server:
    <<: *node
    command: >-
      fabric-sim run --backend hca --device rxe_fabric --
      /usr/local/libexec/fabric-sim/transfer

  client:
    <<: *node
    command: >-
      fabric-sim run --backend hca --device rxe_fabric --
      /usr/local/libexec/fabric-sim/transfer ${SERVER:-SERVER-is-not-set}
