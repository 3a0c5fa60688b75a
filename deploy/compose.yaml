# A fleet on one machine: POSTGRES_PASSWORD=... docker compose -f deploy/compose.yaml up --build
# Only nginx is published, and only on loopback.
name: nextpick

x-server: &server
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  init: true
  stop_grace_period: 1m
  environment:
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password of letters and digits}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
    kafka: { condition: service_started }

services:
  nginx:
    image: nginx:1.28
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    depends_on:
      nextpick-1: { condition: service_healthy }
      nextpick-2: { condition: service_healthy }

  nextpick-1:
    <<: *server
    volumes: ["nextpick-1:/data", "./nextpick.toml:/data/nextpick.toml:ro"]

  nextpick-2:
    <<: *server
    command: [serve, --host, 0.0.0.0, --no-train]
    volumes: ["nextpick-2:/data", "./nextpick.toml:/data/nextpick.toml:ro"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: nextpick
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, nextpick]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --appendfsync, always]
    volumes: ["redis:/data"]

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  nextpick-1:
  nextpick-2:
  postgres:
  redis:
  kafka:
