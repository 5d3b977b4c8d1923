# docs/install.md says how to build and run these.
FROM python:3.12-slim AS base
RUN useradd --create-home speech && install -d -o speech /work
# With --user there is no home folder and no user name, and libraries ask for both.
ENV PIP_NO_CACHE_DIR=1 HOME=/tmp USER=speech
WORKDIR /work
ENTRYPOINT ["lit-bwe"]

FROM base AS train
# pesq has no Linux wheel, so it is compiled.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
# One of PyTorch's own builds, such as cpu. By default PyPI's, which brings CUDA.
ARG TORCH
RUN pip install torch ${TORCH:+--index-url https://download.pytorch.org/whl/$TORCH}
RUN --mount=target=/source pip install "/source[train]"
USER speech

FROM base AS dashboard
RUN pip install "optuna>=5.1" optuna-dashboard "psycopg[binary]"
USER speech
ENTRYPOINT ["optuna-dashboard"]

FROM base AS enhance
RUN --mount=target=/source pip install "/source[serve]"
EXPOSE 8765
USER speech
# The port is published from outside, so this starts only with a token in LIT_BWE_TOKEN.
CMD ["serve", "--host", "0.0.0.0"]
