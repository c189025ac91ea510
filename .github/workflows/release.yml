# A tag such as v3.0.1 publishes. Run by hand on a branch, it builds and tests and publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"
  # The oldest that Node 18 runs on.
  MACOSX_DEPLOYMENT_TARGET: "10.15"

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  # Each addon is built and tested on its own kind of machine. AlmaLinux 8 has glibc 2.28, the
  # oldest that Node 18 runs on.
  addon:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm }
          - { platform: linux-x64-musl, runner: ubuntu-24.04 }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64, runner: windows-2025 }
          - { platform: win32-arm64, runner: windows-11-arm }
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      BUILD: node scripts/build.mjs && node --test __test__/packaging/platform.test.mjs
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - if: endsWith(matrix.platform, '-gnu')
        run: |
          docker run --rm --init -v "$PWD:/src" -w /src -v "$(rustc --print sysroot):/rust:ro" almalinux:8 \
            sh -ec "dnf -y module enable nodejs:18; dnf -y install gcc git nodejs; PATH=/rust/bin:\$PATH; $BUILD"
      - if: endsWith(matrix.platform, '-musl')
        run: |
          docker run --rm --init -v "$PWD:/src" -w /src "rust:$RUSTUP_TOOLCHAIN-alpine" \
            sh -ec "apk add git linux-headers musl-dev nodejs; $BUILD"
      - if: runner.os != 'Linux'
        run: bash -ec "$BUILD"
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.platform }}
          path: gitagent.${{ matrix.platform }}.*
          if-no-files-found: error

  # npm takes this job's identity token as a trusted publisher's, so there is no secret. The job
  # installs no dependency and uses no cache, so only this repository's code can get that token.
  publish:
    needs: [check, addon]
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    environment: npm
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v6
        with:
          path: ${{ runner.temp }}/addons
          merge-multiple: true
      - name: Lay out the packages
        run: |
          node scripts/release.mjs "$GITHUB_REF_NAME" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            "$RUNNER_TEMP/addons" "$RUNNER_TEMP/packages"
      - name: Publish them in order, but for those that an earlier attempt did
        run: |
          case $GITHUB_REF_NAME in *-*) tag=next ;; *) tag=latest ;; esac
          for package in "$RUNNER_TEMP"/packages/*; do
            cd "$package"
            published=$(npm view "$(node -p 'require("./package.json").name')@${GITHUB_REF_NAME#v}" version 2>/dev/null || true)
            [ -n "$published" ] || npm publish --provenance --access public --tag "$tag"
          done
