title: Field data
notes: >-
  [`auto`](../methods/auto.md) beside logistic regression and a kernel ridge on three real shifts. Closed sets give
  accuracy, and open sets give HOS.

tables:
  - title: Grocery, closed set
    suite: grocery
    columns: &budgets
      - {title: No labels, budget: 0}
      - {title: 5%}
      - {title: 20%, budget: 0.2}
      - {title: All, budget: all, rounds: 1, strategy: random}
    rows: &methods
      - {title: "`auto`", method: auto}
      - {title: Logistic + margin, method: logistic}
      - {title: Kernel ridge, method: kernel-ridge}
  - {title: "Grocery, open set", suite: grocery-open, columns: *budgets, rows: *methods}
  - {title: "Waste, closed set", suite: waste, columns: *budgets, rows: *methods}
  - {title: "Waste, open set", suite: waste-open, columns: *budgets, rows: *methods}
  - {title: "Characters, closed set", suite: characters, columns: *budgets, rows: *methods}
  - {title: "Characters, open set", suite: characters-open, columns: *budgets, rows: *methods}

  - title: Certainty in a closed set, with 20% labelled
    budget: 0.2
    source_only: false
    figures: &certainty [auroc, certainty_ece]
    columns:
      - {title: "Grocery, later visit", suite: grocery}
      - {title: "Grocery, same visit", suite: grocery, tasks: catalogue->store}
      - {title: Waste, suite: waste}
      - {title: Characters, suite: characters}
    rows: *methods

  - title: Certainty in an open set, with 20% labelled
    budget: 0.2
    source_only: false
    figures: *certainty
    columns:
      - {title: "Grocery, later visit", suite: grocery-open}
      - {title: "Grocery, same visit", suite: grocery-open, tasks: catalogue->store}
      - {title: Waste, suite: waste-open}
      - {title: Characters, suite: characters-open}
    rows: *methods
