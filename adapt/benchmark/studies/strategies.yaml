title: Query strategies
notes: Each [strategy](../methods/strategies.md) picks for the default method.
method: auto
protocols: held-out
tasks: [amazon->webcam, webcam->amazon]

tables:
  - suite: office31
    figures: [headline, seconds]
    per_task: true
    plot: true
    rows:
      - {title: Herding, strategy: herding}
      - {title: Random, strategy: random}
      - {title: Least confidence, strategy: least-confidence}
      - {title: Entropy, strategy: entropy}
      - {title: Margin, strategy: margin}
      - {title: k-means, strategy: k-means}
      - {title: Core-set, strategy: core-set}
      - {title: BADGE, strategy: badge}
      - {title: CLUE, strategy: clue}
      - {title: SDM's, strategy: sdm}
      - {title: LCAL's, strategy: lcal}
