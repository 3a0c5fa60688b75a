# From the top of a clone: docker build -f deploy/Dockerfile -t nextpick .
FROM python:3.13-slim

# LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=postgres,redis,kafka
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[${EXTRAS}]" && rm -rf /source

RUN useradd --create-home nextpick && install -d -o nextpick -m 700 /data
USER nextpick
ENV NEXTPICK_DIR=/data NUMBA_CACHE_DIR=/data/compiled
VOLUME /data
EXPOSE 8700
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8700/health')"]
ENTRYPOINT ["nextpick"]
CMD ["serve", "--host", "0.0.0.0"]
