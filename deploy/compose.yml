# nginx, two servers, PostgreSQL and Redis on one machine. docs/operating/deploy.md explains it.
name: fairdraw

x-open-files: &open-files
  nofile: { soft: 20000, hard: 20000 }

x-settings: &settings
  FAIRDRAW_DATABASE_URL: postgresql://fairdraw@postgres:5432/fairdraw
  FAIRDRAW_REDIS_URL: redis://redis:6379/0
  FAIRDRAW_SECRET: ${FAIRDRAW_SECRET:?put it in deploy/.env}
  FAIRDRAW_TOKEN_SECRET: ${FAIRDRAW_TOKEN_SECRET:-}
  FAIRDRAW_HOST: 127.0.0.1
  FAIRDRAW_TRUSTED_PROXIES: 127.0.0.1
  PGPASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}

x-server: &server
  build: { context: .., dockerfile: deploy/Dockerfile }
  # They share nginx's loopback, so nginx.conf serves as it is and nothing else can reach them.
  network_mode: service:nginx
  depends_on:
    nginx: { condition: service_started, restart: true }
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  ulimits: *open-files
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  read_only: true
  tmpfs: [/tmp]

services:
  nginx:
    image: nginx:stable
    ports: ["${PUBLISH:-127.0.0.1:8080}:80"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    tmpfs: [/var/lib/nginx]
    ulimits: *open-files
    restart: unless-stopped

  server-1:
    <<: *server
    environment:
      <<: *settings
      FAIRDRAW_PORT: "8000"

  server-2:
    <<: *server
    environment:
      <<: *settings
      FAIRDRAW_PORT: "8001"

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: fairdraw
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    # Over TCP, because the server that sets up a new volume listens on its socket alone.
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, fairdraw]
      interval: 2s
      retries: 30
    stop_grace_period: 60s
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, "", --maxmemory, 512mb]
    restart: unless-stopped

volumes:
  postgres:
