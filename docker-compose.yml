# Servers for `simulate --live`, reachable from this machine only. docs/servers.md has the URLs.
name: ordersim

services:
  postgres:
    image: postgres:18.1
    command: [postgres, -c, shared_preload_libraries=pg_stat_statements]
    environment:
      POSTGRES_USER: simulate
      POSTGRES_PASSWORD: simulate
    configs:
      - source: statement-statistics
        target: /docker-entrypoint-initdb.d/statement-statistics.sql
    ports: ["127.0.0.1:5432:5432"]
    healthcheck: &health
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, simulate]
      interval: 5s
      timeout: 10s
      retries: 24

  mysql:
    image: mysql:8.4.7
    command: [--performance-schema-consumer-events-statements-cpu=ON]
    environment:
      MYSQL_ROOT_PASSWORD: simulate
      MYSQL_DATABASE: simulate
    ports: ["127.0.0.1:3306:3306"]
    healthcheck:
      <<: *health
      test: [CMD, mysqladmin, ping, -h, 127.0.0.1, -psimulate]

  rocketmq:
    image: apache/rocketmq:5.3.3
    # The broker alone: simulate needs no name server.
    command: [sh, mqbroker]
    environment:
      JAVA_OPT_EXT: -Xms512m -Xmx1g
    ports: ["127.0.0.1:10911:10911"]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/10911"]

  redis:
    image: redis:8.4.0
    command: [redis-server, --notify-keyspace-events, Ex]
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, ping]

  rabbitmq:
    build:
      dockerfile_inline: |
        FROM rabbitmq:4.2.5
        ADD --chmod=644 https://github.com/rabbitmq/rabbitmq-delayed-message-exchange/releases/download/v4.2.0/rabbitmq_delayed_message_exchange-4.2.0.ez /opt/rabbitmq/plugins/
        RUN rabbitmq-plugins enable --offline rabbitmq_delayed_message_exchange
    environment:
      RABBITMQ_DEFAULT_USER: simulate
      RABBITMQ_DEFAULT_PASS: simulate
    ports: ["127.0.0.1:5672:5672"]
    healthcheck:
      <<: *health
      # rabbitmq-diagnostics starts an Erlang node each time, which would disturb a measurement.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]

configs:
  statement-statistics:
    content: CREATE EXTENSION pg_stat_statements;
