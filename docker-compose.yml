name: footpath

x-footpath: &footpath
  image: footpath
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: {FOOTPATH_BROKER_URL: "redis://redis:6379/0"}
  volumes: ["data:/data"]
  depends_on: [redis]

services:
  redis: {image: "redis:7.2"}
  gateway: {<<: *footpath, command: [gateway, --host, 0.0.0.0], ports: ["127.0.0.1:8000:8000"]}
  ingest: {<<: *footpath, command: [worker, ingest]}
  sessionizer: {<<: *footpath, command: [worker, sessionizer]}
  tensor-factorization: {<<: *footpath, command: [worker, tensor-factorization]}
  path-gender: {<<: *footpath, command: [worker, path-gender]}
  attribute-classifier: {<<: *footpath, command: [worker, attribute-classifier]}

volumes: {data: {}}
