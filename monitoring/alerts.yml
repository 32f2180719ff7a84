# Alerts on a rise in how often a node's connections end for one reason. docs/monitoring.md explains them.
groups:
  - name: closecode
    # The baseline counts its samples as minutes.
    interval: 1m
    rules:
      # Closes and refusals. Without a label to tell them apart, `or` would keep only the closes.
      - record: instance_side_code:libp2p_closecode_endings:rate5m
        expr: |
          sum without (transport, ending) (
            label_replace(
              rate(libp2p_closecode_connections_closed_total{code=~"GATED|PROTOCOL_VIOLATION|timeout"}[5m]),
              "ending", "close", "", ""
            )
            or
            rate(libp2p_closecode_connections_refused_total{code=~"GATED|PROTOCOL_VIOLATION|timeout"}[5m])
          )

      # An average of samples leaves out the time that a node was down. The offset keeps a rise out of
      # its own baseline until it has fired. A node that has not run for an hour has no baseline.
      - record: instance_side_code:libp2p_closecode_endings:baseline_rate5m
        expr: |
          avg_over_time(instance_side_code:libp2p_closecode_endings:rate5m[6h] offset 15m)
          and
          count_over_time(instance_side_code:libp2p_closecode_endings:rate5m[6h] offset 15m) >= 60

      - record: instance_side_code:libp2p_closecode_endings:risen_rate5m
        expr: |
          instance_side_code:libp2p_closecode_endings:rate5m
          > 3 * instance_side_code:libp2p_closecode_endings:baseline_rate5m

      # Each alert ends with its floor, in connections a minute. `for` outlasts the five minutes for
      # which one burst, such as that after a restart, stays in the rate.
      - alert: ClosecodeGatedSent
        expr: 60 * instance_side_code:libp2p_closecode_endings:risen_rate5m{side="local", code="GATED"} > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} blocks more peers than usual'
          description: >-
            It closes or refuses {{ $value | printf "%.1f" }} connections a minute with GATED.
            Check its allow and block lists, and who is dialing it.

      - alert: ClosecodeGatedReceived
        expr: 60 * instance_side_code:libp2p_closecode_endings:risen_rate5m{side="remote", code="GATED"} > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Peers block {{ $labels.instance }} more than usual'
          description: >-
            They close or refuse {{ $value | printf "%.1f" }} connections a minute with GATED.
            Check whether its identity or address has changed, or has been banned.

      - alert: ClosecodeProtocolViolationSent
        expr: 60 * instance_side_code:libp2p_closecode_endings:risen_rate5m{side="local", code="PROTOCOL_VIOLATION"} > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.instance }} finds more peers breaking the protocol than usual'
          description: >-
            It closes or refuses {{ $value | printf "%.1f" }} connections a minute with PROTOCOL_VIOLATION.
            Its debug log names the peers.

      - alert: ClosecodeProtocolViolationReceived
        expr: 60 * instance_side_code:libp2p_closecode_endings:risen_rate5m{side="remote", code="PROTOCOL_VIOLATION"} > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Peers say more often than usual that {{ $labels.instance }} breaks the protocol'
          description: >-
            They close or refuse {{ $value | printf "%.1f" }} connections a minute with PROTOCOL_VIOLATION.
            Check for a recent upgrade, on this node or on theirs.

      - alert: ClosecodeTimeouts
        expr: 60 * instance_side_code:libp2p_closecode_endings:risen_rate5m{side="network", code="timeout"} > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'More connections of {{ $labels.instance }} time out than usual'
          description: >-
            {{ $value | printf "%.1f" }} connections a minute time out, with no word from either end.
            Check its network and its load.
