name: anymetal
description: Compile and test a project's Metal kernels on a Linux runner, without a Mac
inputs:
  paths:
    description: The folders and files to check, one a line
    default: .
  warnings-as-errors:
    description: Whether a warning fails the check (true or false)
    default: "false"
  sarif:
    description: The file that receives the findings as SARIF
    default: anymetal.sarif
  test:
    description: Whether to run the launches in anymetal.toml too (true or false)
    default: "false"
  test-path:
    description: The folder of that anymetal.toml
    default: .
  junit:
    description: The file that receives the results of the launches as JUnit XML
    default: anymetal-junit.xml
  wheel:
    description: The path or URL of an anymetal wheel. By default, that of this action's release.
    default: ""

runs:
  using: composite
  steps:
    # The command in the wheel is a native program, so the runner's Python does not matter.
    - name: Install anymetal
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
        REPOSITORY: ${{ github.action_repository }}
      run: |
        fail() { echo "::error::$1"; exit 1; }
        [[ $(uname -sm) == "Linux x86_64" ]] || fail "anymetal's wheels are for Linux on x86-64"
        if [[ -z $WHEEL ]]; then
          [[ -n $REPOSITORY ]] || fail "a local copy of this action has no release: set 'wheel'"
          version=$(sed -n 's/^project(anymetal VERSION \([0-9.]*\).*/\1/p' "$GITHUB_ACTION_PATH/CMakeLists.txt")
          WHEEL=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v$version
          WHEEL+=/anymetal-$version-cp312-abi3-manylinux_2_28_x86_64.whl
        fi
        folder=$(mktemp -d "$RUNNER_TEMP/anymetal.XXXX")
        if [[ $WHEEL == http?(s)://* ]]; then
          curl --fail --silent --show-error --location --retry 3 --output "$folder/wheel" "$WHEEL" ||
            fail "the wheel could not be fetched: use a released tag of this action, or set 'wheel'"
        else
          cp -- "$WHEEL" "$folder/wheel"
        fi
        unzip -q "$folder/wheel" -d "$folder"
        echo "$folder/anymetal/bin" >> "$GITHUB_PATH"

    - name: anymetal check
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        WERROR: ${{ fromJSON(inputs.warnings-as-errors) && '-Werror' || '' }}
        SARIF: ${{ inputs.sarif }}
      run: |
        mapfile -t paths < <(grep -v '^\s*$' <<< "$PATHS")
        anymetal check ${WERROR:+"$WERROR"} --sarif "$SARIF" -- "${paths[@]}"

    - name: anymetal test
      if: fromJSON(inputs.test)
      shell: bash
      env:
        JUNIT: ${{ inputs.junit }}
        TEST_PATH: ${{ inputs.test-path }}
      run: anymetal test --junit "$JUNIT" -- "$TEST_PATH"
