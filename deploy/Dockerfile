# One image for the gateway and every worker. Build it from the repository's root:
#   docker build -f deploy/Dockerfile -t footpath .
FROM python:3.15-slim

RUN useradd --uid 10001 --create-home footpath && install -d -o footpath -m 700 /data
COPY pyproject.toml README.md LICENSE /source/
COPY shared /source/shared
COPY services /source/services
RUN pip install --no-cache-dir /source && rm -r /source

USER 10001
ENV FOOTPATH_DATA_DIR=/data NUMBA_CACHE_DIR=/home/footpath/kernels
EXPOSE 8000
ENTRYPOINT ["footpath"]
CMD ["serve", "--host", "0.0.0.0"]
