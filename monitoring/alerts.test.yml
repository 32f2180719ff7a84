# promtool test rules monitoring/alerts.test.yml
#
# There is a sample a minute. `0+2x120` counts two a minute for two hours, and `_x60` is an hour without any.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a rise from zero fires each alert after ten minutes, and names who did it
    interval: 1m
    input_series:
      - series: libp2p_closecode_connections_closed_total{job="p2p", instance="a", transport="quic", side="local", code="GATED"}
        values: 0x120 2+2x30
      - series: libp2p_closecode_connections_closed_total{job="p2p", instance="a", transport="quic", side="remote", code="GATED"}
        values: 0x120 3+3x30
      - series: libp2p_closecode_connections_closed_total{job="p2p", instance="a", transport="quic", side="local", code="PROTOCOL_VIOLATION"}
        values: 0x120 4+4x30
      - series: libp2p_closecode_connections_closed_total{job="p2p", instance="a", transport="quic", side="remote", code="PROTOCOL_VIOLATION"}
        values: 0x120 5+5x30
      - series: libp2p_closecode_connections_closed_total{job="p2p", instance="a", transport="quic", side="network", code="timeout"}
        values: 0x120 6+6x30
    promql_expr_test:
      - {eval_time: 129m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
    alert_rule_test:
      - eval_time: 135m
        alertname: ClosecodeGatedSent
        exp_alerts:
          - exp_labels: {severity: warning, job: p2p, instance: a, side: local, code: GATED}
            exp_annotations:
              summary: a blocks more peers than usual
              description: It closes or refuses 2.0 connections a minute with GATED. Check its allow and block lists, and who is dialing it.
      - eval_time: 135m
        alertname: ClosecodeGatedReceived
        exp_alerts:
          - exp_labels: {severity: warning, job: p2p, instance: a, side: remote, code: GATED}
            exp_annotations:
              summary: Peers block a more than usual
              description: They close or refuse 3.0 connections a minute with GATED. Check whether its identity or address has changed, or has been banned.
      - eval_time: 135m
        alertname: ClosecodeProtocolViolationSent
        exp_alerts:
          - exp_labels: {severity: warning, job: p2p, instance: a, side: local, code: PROTOCOL_VIOLATION}
            exp_annotations:
              summary: a finds more peers breaking the protocol than usual
              description: It closes or refuses 4.0 connections a minute with PROTOCOL_VIOLATION. Its debug log names the peers.
      - eval_time: 135m
        alertname: ClosecodeProtocolViolationReceived
        exp_alerts:
          - exp_labels: {severity: warning, job: p2p, instance: a, side: remote, code: PROTOCOL_VIOLATION}
            exp_annotations:
              summary: Peers say more often than usual that a breaks the protocol
              description: They close or refuse 5.0 connections a minute with PROTOCOL_VIOLATION. Check for a recent upgrade, on this node or on theirs.
      - eval_time: 135m
        alertname: ClosecodeTimeouts
        exp_alerts:
          - exp_labels: {severity: warning, job: p2p, instance: a, side: network, code: timeout}
            exp_annotations:
              summary: More connections of a time out than usual
              description: 6.0 connections a minute time out, with no word from either end. Check its network and its load.

  - name: what fires, on which node
    interval: 1m
    input_series:
      - series: libp2p_closecode_connections_closed_total{instance="quadrupled", transport="quic", side="local", code="GATED"}
        values: 0+10x120 1240+40x30
      - series: libp2p_closecode_connections_refused_total{instance="refusals alone", transport="quic", side="local", code="GATED"}
        values: 0x120 2+2x30
      # Any two of these three are under the floor.
      - series: libp2p_closecode_connections_closed_total{instance="summed", transport="quic", side="local", code="GATED"}
        values: 0x120 0.4+0.4x30
      - series: libp2p_closecode_connections_refused_total{instance="summed", transport="quic", side="local", code="GATED"}
        values: 0x120 0.4+0.4x30
      - series: libp2p_closecode_connections_closed_total{instance="summed", transport="yamux", side="local", code="GATED"}
        values: 0x120 0.4+0.4x30
      - series: libp2p_closecode_connections_closed_total{instance="worse since a restart", transport="quic", side="local", code="GATED"}
        values: 0+1x118 stale 0+20x30
      # A busy neighbour is no part of their baselines.
      - series: libp2p_closecode_connections_closed_total{instance="busy", transport="quic", side="local", code="GATED"}
        values: 0+1000x150
    promql_expr_test:
      - eval_time: 140m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="ClosecodeGatedSent", instance="quadrupled"}', value: 1}
          - {labels: '{alertname="ClosecodeGatedSent", instance="refusals alone"}', value: 1}
          - {labels: '{alertname="ClosecodeGatedSent", instance="summed"}', value: 1}
          - {labels: '{alertname="ClosecodeGatedSent", instance="worse since a restart"}', value: 1}

  - name: what never fires
    interval: 1m
    input_series:
      - series: libp2p_closecode_connections_closed_total{instance="steady", transport="quic", side="network", code="timeout"}
        values: 0+50x480
      - series: libp2p_closecode_connections_closed_total{instance="doubled", transport="quic", side="network", code="timeout"}
        values: 0+10x120 1220+20x360
      - series: libp2p_closecode_connections_closed_total{instance="one burst", transport="quic", side="network", code="timeout"}
        values: 0x120 500x360
      - series: libp2p_closecode_connections_closed_total{instance="other code", transport="quic", side="remote", code="SHUTDOWN"}
        values: 0x120 50+50x360
      - series: libp2p_closecode_connections_closed_total{instance="new, and slow to find peers", transport="quic", side="network", code="timeout"}
        values: _x120 0x20 50+50x340
      - series: libp2p_closecode_connections_closed_total{instance="restarted, with a burst", transport="quic", side="local", code="GATED"}
        values: 0+5x120 stale 0 200 400 405+5x355
      - series: libp2p_closecode_connections_closed_total{instance="down for hours", transport="quic", side="network", code="timeout"}
        values: 0+50x70 stale _x270 0+50x140
      - series: libp2p_closecode_connections_closed_total{instance="under the floor", transport="quic", side="local", code="GATED"}
        values: 0x120 0.8+0.8x360
      - series: libp2p_closecode_connections_closed_total{instance="under the floor", transport="quic", side="remote", code="GATED"}
        values: 0x120 0.8+0.8x360
      - series: libp2p_closecode_connections_closed_total{instance="under the floor", transport="quic", side="local", code="PROTOCOL_VIOLATION"}
        values: 0x120 0.8+0.8x360
      - series: libp2p_closecode_connections_closed_total{instance="under the floor", transport="quic", side="remote", code="PROTOCOL_VIOLATION"}
        values: 0x120 0.8+0.8x360
      - series: libp2p_closecode_connections_closed_total{instance="under the floor", transport="quic", side="network", code="timeout"}
        values: 0x120 0.8+0.8x360
    promql_expr_test:
      - {eval_time: 8h, expr: 'count_over_time(ALERTS{alertstate="firing"}[8h])', exp_samples: []}

  - name: an alert ends with the rise, or once that has become the baseline
    interval: 1m
    input_series:
      - series: libp2p_closecode_connections_closed_total{instance="passing", transport="srt", side="network", code="timeout"}
        values: 0x400 10+10x29 300x120
      - series: libp2p_closecode_connections_closed_total{instance="lasting", transport="srt", side="network", code="timeout"}
        values: 0x400 10+10x150
    promql_expr_test:
      - eval_time: 430m
        expr: count(ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{}', value: 2}]
      - eval_time: 436m
        expr: count by (instance) (ALERTS)
        exp_samples: [{labels: '{instance="lasting"}', value: 1}]
      - eval_time: 530m
        expr: count by (instance) (ALERTS)
        exp_samples: [{labels: '{instance="lasting"}', value: 1}]
      - {eval_time: 540m, expr: ALERTS, exp_samples: []}
