# docs/reference/deployment.md says how to build this.
FROM python:3.11-slim-bookworm AS build
ARG TORCH_INDEX
RUN : "${TORCH_INDEX:?must name a package index that has the CPU build of torch}"
ENV PATH=/opt/earlybell/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY constraints.txt ./
# First, or the next step would fetch the build with 3 GB of GPU libraries.
RUN python -m venv /opt/earlybell \
    && pip install --no-deps --index-url "$TORCH_INDEX" --constraint constraints.txt torch
COPY pyproject.toml README.md LICENSE ./
COPY earlybell earlybell
RUN pip install --constraint constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --home-dir /tmp --no-create-home earlybell \
    && install -d -o earlybell -g earlybell -m 700 /data
COPY --from=build /opt/earlybell /opt/earlybell
ENV PATH=/opt/earlybell/bin:$PATH \
    EARLYBELL_DATA=/data \
    EARLYBELL_HOST=0.0.0.0 \
    EARLYBELL_LOG_FORMAT=json
USER 10001:10001
WORKDIR /tmp
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=2m \
    CMD ["python", "-c", "import os, urllib.request as r; r.urlopen(f\"http://127.0.0.1:{os.environ.get('EARLYBELL_PORT', 8000)}/ready\", timeout=4)"]
ENTRYPOINT ["earlybell"]
CMD ["serve"]
