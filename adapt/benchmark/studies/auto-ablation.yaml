title: The parts of the default method
notes: "[`auto`](../methods/auto.md) with one part left out at a time. Office-31 is A→W and W→A, with DINOv2-S."
method: auto
tasks: [amazon->webcam, webcam->amazon]

tables:
  - source_only: false
    columns:
      - {title: Closed 0%, budget: 0}
      - {title: Open 0%, suite: office31-open, budget: 0}
      - {title: Open 5%, suite: office31-open, protocols: held-out}
      - {title: Late unknowns 5%, suite: office31-open, late_unknowns: true, protocols: held-out, figures: unk}
      - {title: Digits 0%, suite: digits, tasks: all, budget: 0}
      - {title: Generated open 5%, suite: generated-open, tasks: all, protocols: held-out}
    rows:
      - {title: Everything}
      - {title: No whitening, options: {without: [whitening]}}
      - {title: No graph, options: {without: [graph]}}
      - {title: No self-training, options: {without: [self-training]}}
      - {title: No likeness, options: {without: [likeness]}}
      - {title: No novelty, options: {without: [novelty]}}
      - {title: Random queries, strategy: random}
