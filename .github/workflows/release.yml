# A tag such as v0.1.0 gives a release with archives, wheels and the chart, and pushes the two images.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
      packages: write
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the tag against the version
        run: test "$GITHUB_REF_NAME" = "v$(make --silent version)"
      # The programs need a C library at least as new as the builder's, so they are built on an old one.
      - name: Build
        run: |
          docker run --rm --volume "$PWD:/fleet" --workdir /fleet rust:1.95-bookworm make dist wheel
          sudo chown --recursive "$USER" target
          make --assume-old=dist images "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" "TAG=${GITHUB_REF_NAME#v}-$ARCHITECTURE"
      - name: Try the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/python"
          "$RUNNER_TEMP/python/bin/pip" install --no-index target/dist/*.whl
          "$RUNNER_TEMP/python/bin/fleet" --version
      - name: Push the images
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for image in "ghcr.io/${GITHUB_REPOSITORY,,}"{,-sandbox}; do
            docker push "$image:${GITHUB_REF_NAME#v}-$ARCHITECTURE"
          done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: |
            target/dist/*.tar.gz*
            target/dist/*.whl
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - name: Give each image one tag for both processors
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          for image in "ghcr.io/${GITHUB_REPOSITORY,,}"{,-sandbox}":${GITHUB_REF_NAME#v}"; do
            docker buildx imagetools create --tag "$image" "$image"-{amd64,arm64}
          done
      - name: Package the chart, with the release's image
        run: |
          sed --in-place "s|^  repository: fleet$|  repository: ghcr.io/${GITHUB_REPOSITORY,,}|" helm/fleet/values.yaml
          helm package helm/fleet --destination release
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" release/* --verify-tag --generate-notes
