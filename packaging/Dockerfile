# Two images, from the wheel that `make wheel` leaves in dist/. docs/install.md shows how to run them.
#   docker build --file packaging/Dockerfile --target program --tag headrace dist
#   docker build --file packaging/Dockerfile --target server --tag headrace-server dist
FROM debian:trixie-slim AS program
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-venv tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY headrace-*-abi3-*.whl /tmp/wheels/
RUN python3 -m venv /opt/headrace \
    && /opt/headrace/bin/pip install --no-cache-dir /tmp/wheels/*.whl \
    && rm -r /tmp/wheels
# Any user may write to the cache, so that `docker run --user` works.
RUN useradd --uid 1000 --create-home headrace \
    && install --directory --owner headrace /data /models \
    && install --directory --mode 1777 /cache
ENV PATH=/opt/headrace/bin:/usr/bin:/bin HEADRACE_CACHE_DIR=/cache
USER 1000
WORKDIR /data
ENTRYPOINT ["headrace"]
CMD ["--help"]

FROM program AS server
EXPOSE 8000 8001
HEALTHCHECK --interval=15s --start-period=30s CMD ["python", "-c", \
    "from http.client import HTTPConnection as Connection; server = Connection('127.0.0.1', 8000, timeout=5); server.request('GET', '/v2/health/ready'); raise SystemExit(server.getresponse().status != 200)"]
CMD ["serve", "/models", "--host", "0.0.0.0"]
