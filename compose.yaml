x-nearfold: &nearfold
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  volumes: ["data:/data"]
  environment:
    NEARFOLD_DATABASE_URL: postgresql://nearfold@database/nearfold
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, for instance in a file named .env}
    NEARFOLD_ALLOW_ORIGIN: ${NEARFOLD_ALLOW_ORIGIN:-}
    NEARFOLD_ENGINE_URL: ${NEARFOLD_ENGINE_URL:-}

services:
  server:
    <<: *nearfold
    command: [sh, /opt/nearfold/serve.sh, --no-tasks]
    # The server speaks plain HTTP, so only a proxy on this machine should reach it.
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      database: {condition: service_healthy}

  worker:
    <<: *nearfold
    command: [nearfold, worker]
    healthcheck: {disable: true}
    depends_on:
      server: {condition: service_healthy}

  database:
    image: postgres:17
    restart: unless-stopped
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: nearfold
      POSTGRES_PASSWORD: *password
    healthcheck:
      # While it sets itself up, PostgreSQL answers on its socket but not on the network.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nearfold]
      interval: 5s
      retries: 20

  # Start with `--profile opensearch`, and set NEARFOLD_ENGINE_URL=http://opensearch:9200.
  # It has no password, and so no port on the host.
  opensearch:
    profiles: [opensearch]
    image: opensearchproject/opensearch:3.5.0
    restart: unless-stopped
    volumes: ["indexes:/usr/share/opensearch/data"]
    environment:
      discovery.type: single-node
      DISABLE_SECURITY_PLUGIN: "true"
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      OPENSEARCH_JAVA_OPTS: -Xms2g -Xmx2g

volumes:
  data:
  database:
  indexes:
