title: Field data
notes: >-
  [`auto`](../methods/auto.md) beside [logistic regression and a kernel ridge](README.md#peers) on three real shifts, with
  DINOv2-S features at 140 pixels. Closed sets give accuracy, and open sets give HOS.
protocols: held-out

tables:
  - title: With no labels
    source_only: false
    budget: 0
    columns:
      - {title: Source only, method: source-only}
      - &auto {title: "`auto`", method: auto}
      - &logistic {title: Logistic, method: logistic}
      - &ridge {title: Kernel ridge, method: kernel-ridge}
    rows: &suites
      - {title: Grocery, suite: grocery}
      - {title: "Grocery, open", suite: grocery-open}
      - {title: Waste, suite: waste}
      - {title: "Waste, open", suite: waste-open}
      - {title: Characters, suite: characters}
      - {title: "Characters, open", suite: characters-open}
  - {title: With 5% labelled, source_only: false, columns: &methods [*auto, *logistic, *ridge], rows: *suites}
  - {title: With 20% labelled, budget: 0.2, source_only: false, columns: *methods, rows: *suites}
  - {title: With every image labelled, budget: all, rounds: 1, strategy: random, source_only: false, columns: *methods, rows: *suites}

  - title: Certainty, with 20% labelled
    source_only: false
    budget: 0.2
    figures: [auroc, certainty_ece]
    columns: *methods
    rows:
      - {title: "Grocery, later visit", suite: grocery}
      - {title: "Grocery, later visit, open", suite: grocery-open}
      - {title: "Grocery, same visit", suite: grocery, tasks: catalogue->store}
      - {title: Waste, suite: waste}
      - {title: "Waste, open", suite: waste-open}
      - {title: Characters, suite: characters}
      - {title: "Characters, open", suite: characters-open}

  - title: "With `known_loss: 0.05`"
    source_only: false
    method: auto
    open_set: {enabled: true, known_loss: 0.05}
    figures: known_rejected
    columns:
      - {title: No labels, budget: 0}
      - {title: 5%, protocols: [rest, held-out]}
      - {title: 20%, budget: 0.2}
    rows:
      - {title: "Grocery, same visit", suite: grocery, tasks: catalogue->store}
      - {title: "Grocery, same visit, open", suite: grocery-open, tasks: catalogue->store}
      - {title: "Waste, open", suite: waste-open}
      - {title: "Characters, open", suite: characters-open}

  - title: Rejection on, and nothing unknown
    source_only: false
    method: auto
    open_set: {enabled: true}
    figures: [headline, known_rejected]
    columns:
      - {title: Source only, method: source-only}
      - {title: No labels, budget: 0}
      - {title: 5%}
    rows:
      - {title: Grocery, suite: grocery}
      - {title: Waste, suite: waste}
      - {title: Characters, suite: characters}
