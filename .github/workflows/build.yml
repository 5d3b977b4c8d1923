name: Build
on:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  wheel:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  images:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        target: [enhance, train, dashboard]
    steps:
      - uses: actions/checkout@v4
      - run: docker build -f docker/Dockerfile --target ${{ matrix.target }} --build-arg TORCH=cpu -t image .
      - run: docker run --rm image --help
