# A tag such as v0.1.0 becomes a release, with the wheels that CI has built and checked for it.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wheels
      - name: Attach the wheels
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # These are the names that action.yml asks for, so a tag that is not the version fails.
        run: >
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          "anymetal-${GITHUB_REF_NAME#v}"-{cp311-cp311,cp312-abi3}-manylinux_2_28_x86_64.whl
