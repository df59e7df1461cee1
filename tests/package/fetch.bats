#!/usr/bin/env bats
# The example project with fabric-sim as a dependency that it builds itself, from a git URL.

export FABRIC_TEST_LIMIT=850
load ../lib/fabric

@test "the example project builds through FetchContent, and passes" {
  # A repository of the working tree, so that uncommitted changes are tested too.
  mkdir origin
  tar -C "$BATS_TEST_DIRNAME/../.." --exclude=./build --exclude=./.git -c . | tar -C origin -xo
  cp -R origin/examples/project .
  ((EUID != 0)) || chown -R 65534:65534 .
  as_user git -C origin init -q
  as_user git -C origin add -A
  as_user git -C origin -c user.name=test -c user.email=test@localhost commit -qm snapshot

  as_user cmake -S project -B build -G Ninja -DFABRIC_SIM_GIT="file://$PWD/origin" \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
  as_user cmake --build build --target fabric-sim registration_test
  run -0 as_user ctest --test-dir build --output-on-failure
  contains "$output" '0 tests failed out of 2'
}
