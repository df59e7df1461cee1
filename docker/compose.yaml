# A DAT server and client in two containers on the sim back end: no network, device or privilege.
#   docker compose -f docker/compose.yaml up --build --exit-code-from client
# FAULT='partition after=50' in front of that breaks their connection.
name: fabric-sim

x-node: &node
  image: fabric-sim
  pull_policy: never
  network_mode: none
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  # The nodes meet in the run's directory, which is made here.
  volumes: [run:/tmp]

services:
  # Holds the run, with the server on node 2. Its own command starts once that listens.
  server:
    <<: *node
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE: ${BASE:-debian:12-slim}
    command:
      - fabric-sim
      - run
      - --fault=${FAULT:-drop rate=1%}
      - --time-scale=100
      - --server=/usr/local/libexec/fabric-sim/transfer
      - --
      - sh
      - -c
      - touch /dev/shm/listening && exec sleep infinity
    healthcheck:
      test: [CMD, test, -e, /dev/shm/listening]
      interval: 1s
      retries: 60

  # Joins it as node 1.
  client:
    <<: *node
    depends_on:
      server:
        condition: service_healthy
    command: fabric-sim on 1 -- /usr/local/libexec/fabric-sim/transfer {server}

volumes:
  run:
