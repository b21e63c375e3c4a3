title: An example study
notes: It runs on generated data, in seconds. Copy it to start a study of your own.
seeds: 2

tables:
  - title: Five labels in a hundred
    suite: generated
    tasks: [plain->near, plain->far]
    protocols: [rest, held-out]
    per_task: true
    rows:
      - title: auto
        method: auto
      - title: auto, random labels
        method: auto
        strategy: random

  - title: Open set, by budget
    suite: generated-open
    tasks: plain->near
    figures: [os_star, unk, hos]
    columns:
      - {title: No labels, budget: 0}
      - {title: 5%, budget: 0.05}
    rows:
      - method: auto
