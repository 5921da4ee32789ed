# Barograph as a cluster on one machine. It needs three secrets in .env: see docs/guides/deploy-a-cluster.md.
name: barograph

x-service: &service
  restart: unless-stopped
  # Unlike the default driver, this one rotates its files.
  logging: {driver: local}
  # Barograph needs up to 20 s to drain. A backing server that is killed early must recover at its next start.
  stop_grace_period: 1m

x-image: &image
  <<: *service
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-barograph: &barograph
  <<: *image
  # The volume is shared, because any worker may write the archive of requests, and a rebuild reads it.
  volumes: [barograph:/data]
  env_file: [{path: barograph.env, required: false}]
  environment:
    BAROGRAPH_INTERNAL_SECRET: ${BAROGRAPH_INTERNAL_SECRET:?set it in .env, for example from openssl rand -hex 32}
    BAROGRAPH_DATABASE_URL: postgresql://barograph@postgres:5432/barograph
    # The password is separate from the URL, so that it may contain any character.
    PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?set it in .env, for example from openssl rand -hex 32}
    BAROGRAPH_KAFKA: kafka:9092
    BAROGRAPH_REDIS_URL: redis://redis:6379/0
    BAROGRAPH_ELASTICSEARCH_URL: http://elasticsearch:9200
    BAROGRAPH_SUBGRAPH_URL: http://subgraphs:4000/subgraphs/{name}
  depends_on:
    migrate: {condition: service_completed_successfully}

x-probe-times: &probe-times
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 3m
  start_interval: 3s

services:
  migrate:
    <<: *barograph
    command: migrate
    restart: "no"
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
      elasticsearch: {condition: service_healthy}

  # These three services use the image's own health check, which requests /readyz.
  gateway:
    <<: *barograph
    command: serve --host 0.0.0.0 --port 4000 --role gateway --role ingest
    ports: ["${PUBLISH:-127.0.0.1:4000}:4000"]
    # This makes the gateway start after the subgraphs, and finish draining before they stop.
    depends_on:
      subgraphs: {condition: service_healthy}

  subgraphs:
    <<: *barograph
    command: serve --host 0.0.0.0 --port 4000 --role subgraph

  workers:
    <<: *barograph
    command: serve --host 0.0.0.0 --port 4000 --role worker

  canary:
    <<: *image
    command: canary --url http://gateway:4000 --every 30 --host 0.0.0.0 --metrics-port 9100
    depends_on:
      gateway: {condition: service_healthy}
    healthcheck:
      <<: *probe-times
      test:
        - CMD
        - python
        - -c
        - >-
          from http.client import HTTPConnection; c = HTTPConnection('127.0.0.1:9100', timeout=4);
          c.request('GET', '/healthz'); exit(c.getresponse().status != 200)

  postgres:
    <<: *service
    image: postgres:17
    # Each Barograph process opens up to 20 connections.
    command: postgres -c max_connections=300
    shm_size: 256m
    environment:
      POSTGRES_USER: barograph
      POSTGRES_PASSWORD: *postgres-password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      <<: *probe-times
      # The check uses TCP, because the temporary server that initializes the image listens only on the Unix socket.
      test: pg_isready -d postgresql://barograph@127.0.0.1:5432

  kafka:
    <<: *service
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: [kafka:/var/lib/kafka/data]
    healthcheck:
      <<: *probe-times
      # The interval is long because each check starts a JVM.
      interval: 1m
      timeout: 30s
      retries: 2
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server 127.0.0.1:9092 --list

  redis:
    <<: *service
    image: redis:8
    volumes: [redis:/data]
    healthcheck:
      <<: *probe-times
      test: redis-cli -u redis://127.0.0.1:6379 ping | grep -q PONG

  elasticsearch:
    <<: *service
    image: elasticsearch:8.19.21
    environment:
      discovery.type: single-node
      xpack.security.enabled: "false"
      ES_JAVA_OPTS: -Xms1g -Xmx1g
    volumes: [elasticsearch:/usr/share/elasticsearch/data]
    healthcheck:
      <<: *probe-times
      test: curl -fs --noproxy '*' 'http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=5s'

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.13.2
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *probe-times
      test: wget -q -O /dev/null http://127.0.0.1:9090/-/ready

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.4.4
    environment:
      # Compose requires this variable even when the profile is off. An empty value would make the password "admin".
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env, for example from openssl rand -hex 32}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/barograph.json
    ports: ["${PUBLISH_GRAFANA:-127.0.0.1:3000}:3000"]
    volumes:
      - ./deploy/compose/grafana-datasources.yml:/etc/grafana/provisioning/datasources/barograph.yml:ro
      - ./deploy/compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/barograph.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/barograph.json:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *probe-times
      test: curl -fs --noproxy '*' http://127.0.0.1:3000/api/health

volumes:
  barograph:
  elasticsearch:
  grafana:
  kafka:
  postgres:
  prometheus:
  redis:
