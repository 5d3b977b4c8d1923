# A sweep on several workers, with its database and a dashboard. docs/install.md has the commands.
name: lit-bwe

x-client: &client
  environment:
    PGPASSWORD: &password ${DATABASE_PASSWORD:?choose a password for the database}
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: sweeps
      POSTGRES_PASSWORD: *password
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sweeps]
      interval: 2s
      retries: 30

  worker:
    <<: *client
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: train
      args:
        TORCH: cpu
    command: [sweep, "${SWEEP:-demo}", --storage=postgresql://sweeps@database/sweeps, --data.root=/speech]
    environment:
      PGPASSWORD: *password
      OMP_NUM_THREADS: ${THREADS:-1}
    volumes: [work:/work, "${SPEECH:-../lit_bwe/assets/demo}:/speech:ro"]
    deploy:
      replicas: ${WORKERS:-2}
    init: true
    shm_size: 1gb # for the data loaders
    stop_signal: SIGINT # which queues the running trial for the next start
    stop_grace_period: 30s

  dashboard:
    <<: *client
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: dashboard
    command: [postgresql+psycopg://sweeps@database/sweeps, --host=0.0.0.0]
    ports: ["127.0.0.1:8080:8080"] # it has no login
    restart: on-failure # until a worker has made the tables

volumes:
  database:
  work:
