# Two linked hosts, a PostgreSQL for each, and Prometheus. docs/deploy.md is the manual.
#
#   docker compose up -d
#   docker compose exec host-a rig send dev-main@rig-b@host-b "hello"
#
# For one rig on both hosts:
#
#   docker compose exec host-b rig host allow host-a manage
#   docker compose exec host-a rig up rigs/team.yaml
name: rigmesh

x-image: &image
  image: ${RIGMESH_IMAGE:-rigmesh:local}
  # It is built here, and must never be taken from a registry that has one of the same name.
  pull_policy: never

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging: { driver: json-file, options: { max-size: 16m, max-file: "2" } }

x-host: &host
  <<: [*image, *service]
  cap_drop: [ALL]
  # The node gives its own stop 10 seconds.
  stop_grace_period: 15s
  healthcheck:
    # Healthy means linked, with its rigs booted.
    test: [CMD, curl, -fsS, --noproxy, "*", "http://127.0.0.1:7433/healthz?ready"]
    interval: 2s
    timeout: 5s
    retries: 5
    start_period: 2m

x-host-settings: &host-settings
  OPENRIG_AUTH_BEARER_TOKEN_FILE: /run/secrets/pairing/secret
  OPENRIG_METRICS_TOKEN_FILE: /run/secrets/metrics/secret
  OPENRIG_DATABASE_URL_FILE: /run/secrets/db/url

x-database: &database
  <<: *service
  image: postgres:17-bookworm
  environment:
    POSTGRES_USER: rigmesh
    POSTGRES_PASSWORD_FILE: /run/secrets/db/secret
  depends_on:
    secrets: { condition: service_completed_successfully }
  healthcheck:
    # Over TCP, because the server that sets up a new database answers on the socket.
    test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, rigmesh]
    interval: 2s
    timeout: 5s
    retries: 5
    start_period: 2m

services:
  secrets:
    <<: *image
    build: { context: ., dockerfile: deploy/Dockerfile }
    command: [/opt/rigmesh/generate-secrets]
    user: root
    network_mode: none
    healthcheck: { disable: true }
    volumes:
      - secret-pairing:/secrets/pairing
      - secret-metrics:/secrets/metrics
      - secret-grafana:/secrets/grafana
      - secret-db-a:/secrets/db-a
      - secret-db-b:/secrets/db-b

  host-a:
    <<: *host
    hostname: host-a
    environment:
      <<: *host-settings
      OPENRIG_HOST_NAME: host-a
      OPENRIG_PEERS: http://host-b:7433
      OPENRIG_RIGS: ~/rigs/rig-a.yaml,~/rigs/shared.yaml
    ports: ["127.0.0.1:${HOST_A_PORT:-7441}:7433"]
    networks: [mesh, db-a]
    volumes:
      - home-a:/home/openrig
      - secret-pairing:/run/secrets/pairing:ro
      - secret-metrics:/run/secrets/metrics:ro
      - secret-db-a:/run/secrets/db:ro
    depends_on:
      db-a: { condition: service_healthy }

  host-b:
    <<: *host
    hostname: host-b
    environment:
      <<: *host-settings
      OPENRIG_HOST_NAME: host-b
      OPENRIG_PEERS: http://host-a:7433
      OPENRIG_RIGS: ~/rigs/rig-b.yaml,~/rigs/shared.yaml
    ports: ["127.0.0.1:${HOST_B_PORT:-7442}:7433"]
    networks: [mesh, db-b]
    volumes:
      - home-b:/home/openrig
      - secret-pairing:/run/secrets/pairing:ro
      - secret-metrics:/run/secrets/metrics:ro
      - secret-db-b:/run/secrets/db:ro
    depends_on:
      db-b: { condition: service_healthy }

  db-a:
    <<: *database
    networks: [db-a]
    volumes:
      - data-a:/var/lib/postgresql/data
      - secret-db-a:/run/secrets/db:ro

  db-b:
    <<: *database
    networks: [db-b]
    volumes:
      - data-b:/var/lib/postgresql/data
      - secret-db-b:/run/secrets/db:ro

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    networks: [mesh]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro,z
      - prometheus:/prometheus
      - secret-metrics:/run/secrets/metrics:ro
    # This also makes `docker compose up -d` return only when the mesh is ready.
    depends_on:
      host-a: { condition: service_healthy }
      host-b: { condition: service_healthy }

  grafana:
    <<: *service
    profiles: [grafana]
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana/secret
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/rigmesh.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    networks: [mesh]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro,z
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro,z
      - grafana:/var/lib/grafana
      - secret-grafana:/run/secrets/grafana:ro
    depends_on: [prometheus]

networks:
  mesh:
  db-a: { internal: true }
  db-b: { internal: true }

volumes:
  home-a:
  home-b:
  data-a:
  data-b:
  prometheus:
  grafana:
  secret-pairing:
  secret-metrics:
  secret-grafana:
  secret-db-a:
  secret-db-b:
