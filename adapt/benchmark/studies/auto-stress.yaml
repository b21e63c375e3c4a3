title: The default method where papers do not look
notes: >-
  [`auto`](../methods/auto.md) beside source-only on the same images. A positive worst gap means that it led on every
  task.
method: auto
figures: [headline, gap]
seeds: 2

tables:
  - title: Office-31, A→W and W→A
    source_only: false
    tasks: [amazon->webcam, webcam->amazon]
    columns: &budgets
      - {title: No labels, budget: 0}
      - {title: 5%}
    rows:
      - {title: 20:1 imbalance, imbalance: 20}
      - {title: Half of the classes missing, missing_classes: 0.5}
      - {title: One answer in ten wrong, wrong_answers: 0.1}
      - {title: A pool of 50, pool_size: 50}
      - {title: "Open, 0% unknown", suite: office31-open, unknown_share: 0}
      - {title: "Open, 10% unknown", suite: office31-open, unknown_share: 0.1}
      - {title: "Open, 90% unknown", suite: office31-open, unknown_share: 0.9}
      - {title: "Open, a pool of 50", suite: office31-open, pool_size: 50}
      - {title: "Open, half of the classes missing", suite: office31-open, missing_classes: 0.5}
      - {title: "One class, rejection on", suite: office31-open, missing_classes: 0.9, unknown_share: 0}

  - title: Digits
    source_only: false
    suite: digits
    columns: *budgets
    rows:
      - {title: 20:1 imbalance, imbalance: 20}
      - {title: Half of the classes missing, missing_classes: 0.5}
      - {title: One answer in ten wrong, wrong_answers: 0.1}
      - {title: A pool of 50, pool_size: 50}
      - {title: "Open, 0% unknown", suite: digits-open, unknown_share: 0}
      - {title: "Open, 10% unknown", suite: digits-open, unknown_share: 0.1}
      - {title: "Open, 90% unknown", suite: digits-open, unknown_share: 0.9}
      - {title: "One class, rejection on", suite: digits-open, missing_classes: 0.9, unknown_share: 0}

  - title: Field data, with one image in ten unknown
    source_only: false
    unknown_share: 0.1
    columns: *budgets
    rows:
      - {title: Grocery, suite: grocery-open}
      - {title: Waste, suite: waste-open}
