name: resight

x-service: &service
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# The image holds the default detector. RESIGHT_DETECTOR_FILE names your own in its place.
x-detector: &detector
  RESIGHT_DETECTOR: ${RESIGHT_DETECTOR_FILE:+/etc/detector.onnx}
  RESIGHT_DETECTOR_CHANNELS:

x-detector-file: &detector-file
  type: bind
  source: ${RESIGHT_DETECTOR_FILE:-/dev/null}
  target: /etc/detector.onnx
  read_only: true
  bind: { create_host_path: false }

x-replica: &replica
  <<: *service
  profiles: [postgres]
  build: .
  environment:
    <<: *detector
    RESIGHT_DATABASE: postgresql://resight@postgres/resight
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
    RESIGHT_WEBHOOK_URL:
    RESIGHT_WEBHOOK_SECRET:
  volumes:
    - first-key:/data
    - *detector-file
  depends_on:
    postgres: { condition: service_healthy }

services:
  resight:
    # The first start creates an admin key: docker compose exec resight cat /data/first.key
    <<: *service
    build: .
    environment:
      <<: *detector
      RESIGHT_WEBHOOK_URL:
      RESIGHT_WEBHOOK_SECRET:
    ports:
      # Loopback only: without TLS in front, keys and pictures would travel in the clear.
      - "127.0.0.1:8000:8000"
    volumes:
      - data:/data
      - *detector-file

  frigate-bridge:
    <<: *service
    profiles: [frigate]
    build: .
    command: [resight, frigate, --state, /data/frigate.db]
    environment:
      RESIGHT_URL: http://resight:8000
      # These come from the shell or from .env. There, RESIGHT_KEY is often an admin's.
      RESIGHT_KEY: ${RESIGHT_FRIGATE_KEY:-}
      RESIGHT_FRIGATE_CERTIFICATE: ${RESIGHT_FRIGATE_CERTIFICATE:+/etc/frigate.pem}
      RESIGHT_FRIGATE_URL:
      RESIGHT_FRIGATE_USER:
      RESIGHT_FRIGATE_PASSWORD:
      RESIGHT_FRIGATE_PREFIX:
      RESIGHT_FRIGATE_TOPIC:
      RESIGHT_FRIGATE_ALERT_TOPIC:
      RESIGHT_FRIGATE_CAMERAS:
      RESIGHT_FRIGATE_LIMIT:
      RESIGHT_FRIGATE_WITHIN:
      RESIGHT_FRIGATE_BACKFILL:
      RESIGHT_FRIGATE_READ_NAMES:
      RESIGHT_FRIGATE_WRITE_NAMES:
      RESIGHT_MQTT_URL:
      RESIGHT_MQTT_USER:
      RESIGHT_MQTT_PASSWORD:
    volumes:
      - frigate-state:/data
      - type: bind
        source: ${RESIGHT_FRIGATE_CERTIFICATE:-/dev/null}
        target: /etc/frigate.pem
        read_only: true
    depends_on:
      resight: { condition: service_healthy }
    healthcheck: { disable: true }

  follow:
    <<: *service
    profiles: [follow]
    build: .
    command: [resight, follow, /etc/cameras/cameras.toml]
    environment:
      <<: *detector
      RESIGHT_URL: http://resight:8000
      RESIGHT_KEY: ${RESIGHT_FOLLOW_KEY:-}
    volumes:
      - *detector-file
      # A folder, since a mount of the file would go on showing what an editor has replaced.
      # Open it to the container's group alone: sudo install -d -o $USER -g 10001 -m 2750 cameras
      - type: bind
        source: ./cameras
        target: /etc/cameras
        read_only: true
        bind: { create_host_path: false }
    depends_on:
      resight: { condition: service_healthy }
    healthcheck: { disable: true }

  # Two replicas on PostgreSQL, in place of `resight`. With POSTGRES_PASSWORD in .env:
  #   docker compose up --build --wait proxy
  proxy:
    <<: *service
    profiles: [postgres]
    image: caddy:2
    user: "10001"
    cap_add: [NET_BIND_SERVICE] # The image's program is marked with it, and cannot start without.
    configs:
      - { source: proxy, target: /etc/caddy/Caddyfile }
    tmpfs: [/config, /data]
    ports:
      - "127.0.0.1:8080:8080"
    depends_on:
      replica-1: { condition: service_healthy }
      replica-2: { condition: service_healthy }

  replica-1: *replica
  replica-2: *replica

  postgres:
    <<: *service
    profiles: [postgres]
    image: pgvector/pgvector:0.8.4-pg18 # Before 0.8.4, a vacuum could corrupt the index.
    user: postgres
    command: [postgres, -c, shared_buffers=1GB, -c, maintenance_work_mem=1GB, -c, max_wal_size=4GB]
    shm_size: 2gb
    environment:
      POSTGRES_USER: resight
      # There is no default: without one, the image refuses to create a database.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, resight]
      interval: 5s
      start_period: 60s

configs:
  proxy:
    content: |
      {
        admin off
        persist_config off
        # These would log the paths of failed requests, which hold names.
        log {
          exclude http.log.error http.handlers.reverse_proxy
        }
      }
      :8080 {
        reverse_proxy replica-1:8000 replica-2:8000 {
          lb_policy least_conn
          lb_try_duration 5s
          health_uri /readyz
          health_interval 2s
          transport http {
            # Shorter than a replica keeps an idle connection open.
            keepalive 4s
          }
        }
      }

volumes:
  data:
  first-key:
  frigate-state:
  postgres:
