# Publishes the image (amd64 and arm64) and the chart for a tag such as v0.1.0.
# Needs the repository variables REGISTRY (such as registry.example.com/team) and REGISTRY_USER,
# and the secret REGISTRY_TOKEN.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  binary:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make static
      - name: Check that the tag is the binary's version
        run: test "$(dist/*/bin/plangate --version)" = "plangate ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.runner }}
          path: dist

  publish:
    needs: [test, binary]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: binary-*
          merge-multiple: true
          path: dist
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Log in
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY}"
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
      - name: Push the image
        run: >-
          docker buildx build --platform linux/amd64,linux/arm64 --build-arg BINARY=host
          --tag "$REGISTRY/plangate:${GITHUB_REF_NAME#v}" --push .
      - name: Push the chart, pointing at that image
        run: |
          version=${GITHUB_REF_NAME#v}
          sed -i -e '/# No image is published/d' -e "s|registry.example.com/plangate|$REGISTRY/plangate|" charts/plangate/values.yaml
          helm package charts/plangate --version "$version" --app-version "$version"
          helm push "plangate-$version.tgz" "oci://$REGISTRY/charts"
