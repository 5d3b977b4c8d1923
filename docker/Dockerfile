# From the repository's root:
#   docker build -f docker/Dockerfile --target enhance -t lit-bwe .
#   docker run --rm --user "$(id -u)" -v "$PWD:/work" lit-bwe enhance call.amr -o call.wav
FROM python:3.12-slim AS base
RUN useradd --create-home speech && install -d -o speech /work
ENV PIP_NO_CACHE_DIR=1
WORKDIR /work
ENTRYPOINT ["lit-bwe"]

FROM base AS train
# pesq has no Linux wheel, so it is compiled.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
RUN --mount=target=/source pip install "/source[train]"
USER speech

FROM base AS enhance
RUN --mount=target=/source pip install /source
USER speech
