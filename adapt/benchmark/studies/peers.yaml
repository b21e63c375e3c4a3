title: Other libraries on the same features
notes: >
  Logistic regression with scikit-activeml's query strategies, and skada's adapters, which use no labels.
  [The manual](README.md#peers) gives their settings; none was tuned.

tables:
  - title: Office-31, closed set, 5% labelled
    suite: office31
    protocols: [rest, held-out]
    columns: &groups
      - {title: All tasks}
      - {title: Tuning tasks, tasks: tuning}
      - {title: Other tasks, tasks: others}
    rows: &active
      - {title: Logistic + random, method: logistic, strategy: random}
      - {title: Logistic + margin, method: logistic, strategy: margin}
      - {title: Logistic + CLUE, method: logistic, strategy: clue}
      - {title: Logistic + DropQuery, method: logistic, strategy: drop-query}
      - {title: Logistic + BADGE, method: logistic, strategy: badge}

  - title: Office-31, open set, 5% labelled
    suite: office31-open
    protocols: [rest, held-out]
    columns: *groups
    rows: *active

  - title: No labels
    budget: 0
    columns:
      - {title: Office-31, suite: office31}
      - {title: Office-31 open, suite: office31-open}
      - {title: Digits, suite: digits}
      - {title: Digits open, suite: digits-open}
    rows:
      - {title: Logistic, method: logistic}
      - {title: skada CORAL, method: skada-coral}
      - {title: skada subspace alignment, method: skada-subspace}

  - title: Digits, 5% labelled
    columns:
      - {title: Closed, suite: digits}
      - {title: Open, suite: digits-open}
    rows: *active

  - title: Office-31, closed set, 2% labelled
    suite: office31
    budget: 0.02
    protocols: [rest, held-out]
    columns: *groups
    rows: *active
