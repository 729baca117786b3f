# Prometheus alert rules for hosts that are scraped as the job "ichido". The label `owner` says whom
# to page: whoever runs the hosts, Kafka, the transform, or the producer of its input.
groups:
  - name: ichido
    rules:
      - alert: IchidoHostDown
        expr: up{job="ichido"} == 0
        for: 2m
        labels: { owner: hosts, severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} does not answer. Any other host takes over its partitions."
      - alert: IchidoAllHostsDown
        # Hosts that vanish from service discovery have no `up` at all.
        expr: absent(up{job="ichido"} == 1)
        for: 1m
        labels: { owner: hosts, severity: page }
        annotations:
          summary: No host answers, so nothing is being processed.
      - alert: IchidoKafkaUnreachable
        expr: ichido_kafka_up == 0
        for: 1m
        labels: { owner: kafka, severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka, or cannot sign in."
      - alert: IchidoTransformCannotUseKafka
        expr: max by (transform, code) (ichido_transform_problems{code=~"kafka-.*|registry-.*"} and on (instance) ichido_kafka_up == 1)
        for: 2m
        labels: { owner: kafka, severity: page }
        annotations:
          summary: "{{ $labels.transform }} is failing with {{ $labels.code }}."
      - alert: IchidoHostCannotRunTransform
        expr: max by (transform, code) (ichido_transform_problems{code=~"host-resources|state-unavailable|secret-.*"})
        for: 2m
        labels: { owner: hosts, severity: page }
        annotations:
          summary: "A host cannot run {{ $labels.transform }}: {{ $labels.code }}."
      - alert: IchidoTransformFailing
        expr: max by (transform, code) (ichido_transform_problems{code!~"kafka-.*|registry-.*|host-resources|state-unavailable|secret-.*"})
        for: 2m
        labels: { owner: transform, severity: page }
        annotations:
          summary: "{{ $labels.transform }} is failing with {{ $labels.code }}."
      - alert: IchidoTransformHalted
        expr: max by (transform) (ichido_transform_halted_partitions) > 0
        for: 1m
        labels: { owner: transform, severity: page }
        annotations:
          summary: "{{ $labels.transform }} has halted on {{ $value }} partitions. `ichido status` says why."
      - alert: IchidoTransformLagging
        expr: >-
          max by (transform) (ichido_transform_lag_seconds) > 300
          and on (transform) ichido_transform_state{state=~"running|restoring|starting"}
          unless on (transform) ichido_transform_blocked_records > 0
        for: 5m
        labels: { owner: transform, severity: page }
        annotations:
          summary: "Records have waited {{ $value | humanizeDuration }} for {{ $labels.transform }}."
      - alert: IchidoInputBlocked
        expr: max by (transform) (ichido_transform_blocked_records) > 0
        for: 2m
        labels: { owner: producer, severity: page }
        annotations:
          summary: "A producer has left a transaction open in an input of {{ $labels.transform }}."
      - alert: IchidoEventTimeStalled
        expr: >-
          max by (transform) (ichido_transform_event_time_lag_seconds) > 3600
          and on (transform) ichido_transform_pending_timers > 0
          and on (transform) ichido_transform_lag_records == 0
          and on (transform) ichido_transform_state{state="running"}
        for: 10m
        labels: { owner: producer, severity: ticket }
        annotations:
          summary: "{{ $labels.transform }} has timers set, and event time is not reaching them."
      - alert: IchidoLateRecords
        expr: sum by (transform) (increase(ichido_late_records_total[15m])) > 0
        labels: { owner: producer, severity: ticket }
        annotations:
          summary: "Records came to {{ $labels.transform }} after event time had passed them."
      - alert: IchidoLettersWaiting
        expr: max by (transform) (ichido_transform_letters_waiting) > 0
        for: 15m
        labels: { owner: transform, severity: ticket }
        annotations:
          summary: "{{ $labels.transform }} has {{ $value }} dead letters that have not been redriven."
      - alert: IchidoThrottled
        expr: max by (transform) (delta(ichido_transform_throttled_seconds[15m])) > 0
        for: 30m
        labels: { owner: kafka, severity: ticket }
        annotations:
          summary: "A quota is slowing {{ $labels.transform }}."
