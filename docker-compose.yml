# Postgres, the API and a worker. Put POSTGRES_PASSWORD and RESTOCK_ADMIN_KEY in .env: neither has a default.
# To train on Dask, add COMPOSE_PROFILES=dask and RESTOCK_DASK_SCHEDULER=tcp://dask-scheduler:8786.
name: restock

x-image: &image
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 45s

x-restock: &restock
  <<: *image
  networks: [default, cluster]
  env_file:
    - path: .env
      required: false
  environment:
    # The password stays out of the URL, so it may hold any character.
    RESTOCK_DATABASE_URL: postgresql://restock@postgres/restock
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    RESTOCK_ADMIN_KEY: ${RESTOCK_ADMIN_KEY:?set it to a long random text}
    RESTOCK_DASK_SCHEDULER: ${RESTOCK_DASK_SCHEDULER:-}
  depends_on:
    postgres:
      condition: service_healthy

x-dask: &dask
  <<: *image
  profiles: [dask]
  networks: [cluster]
  entrypoint: [dask]

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: restock
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random text}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=restock]
      interval: 5s
      retries: 12

  api:
    <<: *restock
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - ${RESTOCK_LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *restock
    command: [worker]
    healthcheck:
      test: [CMD, restock, worker, --check]
      interval: 30s
      start_period: 30s

  dask-scheduler:
    <<: *dask
    command: [scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8787/health')"]
      interval: 10s
      start_period: 30s

  dask-worker:
    <<: *dask
    command: [worker, "tcp://dask-scheduler:8786", --nworkers, auto, --no-dashboard]
    depends_on:
      dask-scheduler:
        condition: service_healthy

networks:
  # Dask runs whatever code it is sent, so its network has no way in from outside.
  cluster:
    internal: true

volumes:
  postgres:
