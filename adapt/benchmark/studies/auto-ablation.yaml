title: The parts of the default method
notes: "[`auto`](../methods/auto.md) with one part left out at a time. Office-31 is A→W and W→A, with DINOv2-S."
method: auto
protocols: held-out
seeds: 2
tasks: [amazon->webcam, webcam->amazon]

tables:
  - source_only: false
    columns:
      - {title: Office-31 0%, budget: 0}
      - {title: Office-31 open 0%, suite: office31-open, budget: 0}
      - {title: Late unknowns 5%, suite: office31-open, late_unknowns: true, figures: unk}
      - {title: Grocery open 5%, suite: grocery-open, tasks: catalogue->store}
      - {title: Characters 5%, suite: characters, tasks: all}
    rows:
      - {title: Everything}
      - {title: No whitening, options: {without: [whitening]}}
      - {title: No graph, options: {without: [graph]}}
      - {title: No self-training, options: {without: [self-training]}}
      - {title: No likeness, options: {without: [likeness]}}
      - {title: No novelty, options: {without: [novelty]}}
      - {title: Random queries, strategy: random}
