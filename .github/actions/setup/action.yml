name: Set up fabric-sim
description: Builds and installs fabric-sim and its DAT provider, and puts the command on the PATH.

inputs:
  backend:
    description: The back end to make ready, sim or vm.
    default: sim

outputs:
  prefix:
    description: Where it is installed. It is on CMAKE_PREFIX_PATH too.
    value: ${{ steps.install.outputs.prefix }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        BACKEND: ${{ inputs.backend }}
      run: '"$GITHUB_ACTION_PATH/install"'
