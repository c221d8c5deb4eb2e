# `make up` writes the secrets, builds the image and starts all of this.
# More workers: docker compose up -d --scale sessionizer=4
name: footpath

x-common: &common
  restart: unless-stopped
  env_file: [{path: deploy/secrets.env, required: false}]

x-footpath: &footpath
  <<: *common
  image: footpath
  pull_policy: never
  init: true
  stop_grace_period: 5m
  environment:
    FOOTPATH_STORE_URL: s3://footpath
    FOOTPATH_HEARTBEAT_FILE: /tmp/alive
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_REGION: us-east-1
  depends_on:
    redis: {condition: service_healthy}
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}

x-worker: &worker
  <<: *footpath
  healthcheck:
    test: [CMD-SHELL, "find /tmp/alive -mmin -1 | grep -q ."]
    start_period: 1m

services:
  gateway:
    <<: *footpath
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: [gateway, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8000/readyz').raise_for_status()"]
      start_period: 1m

  ingest: {<<: *worker, command: [worker, ingest]}
  sessionizer: {<<: *worker, command: [worker, sessionizer]}
  tensor-factorization: {<<: *worker, command: [worker, tensor-factorization]}
  path-gender: {<<: *worker, command: [worker, path-gender]}
  attribute-classifier: {<<: *worker, command: [worker, attribute-classifier]}

  redis:
    <<: *common
    image: redis:7.2
    user: redis
    command: [sh, -c, 'exec redis-server --appendonly yes --requirepass "$${REDISCLI_AUTH:?run make up}"']
    volumes: ["redis:/data"]
    healthcheck: {test: [CMD-SHELL, "redis-cli ping | grep -q PONG"], interval: 5s}

  postgres:
    <<: *common
    image: postgres:15
    command: [postgres, -c, max_connections=300]
    environment: {POSTGRES_USER: footpath}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, footpath], interval: 5s}

  s3:
    <<: *common
    image: chrislusf/seaweedfs:4.18
    command: [server, -dir=/data, -s3, -volume.max=0, -master.volumeSizeLimitMB=1024, -master.telemetry=false]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 1m

volumes: {redis: {}, postgres: {}, s3: {}}
