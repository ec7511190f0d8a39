name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        system: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup default stable && mkdir packages
      - if: runner.os == 'Linux'
        run: scripts/deb && cp target/*.deb packages/
      - if: runner.os != 'Linux'
        run: cargo build --release --locked
      - if: runner.os != 'Windows'
        run: tar -czf "packages/turnminder-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -C target/release turnminder turnminder-tray
      - if: runner.os == 'Windows'
        run: 7z a "packages/turnminder-$RUNNER_OS-$RUNNER_ARCH.zip" ./target/release/turnminder{,-tray}.exe
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: packages/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: packages
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" packages/*
        env:
          GH_TOKEN: ${{ github.token }}
