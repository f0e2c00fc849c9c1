name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    uses: ./.github/workflows/ci.yml
    with:
      release: true

  # A job of its own, so that no dependency runs with the right to write.
  attach:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: package
          path: dist/package

      - name: Check the files and the version
        working-directory: dist/package
        run: |
          sha256sum --check SHA256SUMS
          if [ ! -f "victor_edge_model-${GITHUB_REF_NAME#v}-py3-none-any.whl" ]; then
            echo "::error::The tag $GITHUB_REF_NAME does not match the version in pyproject.toml"
            exit 1
          fi

      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" dist/package/* --verify-tag --generate-notes
