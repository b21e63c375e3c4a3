title: The default method on Office-31 and the digits
notes: >-
  [`auto`](../methods/auto.md) with one set of defaults. Closed sets give accuracy, and open sets give HOS.
  [Peers](peers.md) puts it beside the papers and other libraries.
method: auto

tables:
  - title: Office-31
    source_only: false
    protocols: held-out
    columns:
      - {title: Closed}
      - {title: 21 unknown classes, suite: office31-open}
    rows:
      - &source {title: Source only, method: source-only}
      - &none {title: No labels, budget: 0}
      - &few {title: 5%}
      - {title: "Logistic regression, 5%", method: logistic, strategy: margin}

  - title: Digits and generated data
    source_only: false
    columns:
      - {title: Digits, suite: digits}
      - {title: Digits open, suite: digits-open}
      - {title: Generated, suite: generated}
      - {title: Generated open, suite: generated-open}
    rows: [*source, *none, *few]

  - title: Certainty
    source_only: false
    protocols: held-out
    figures: [auroc, certainty_ece]
    tasks: [webcam->amazon, dslr->amazon]
    rows:
      - {title: Closed}
      - {title: 21 unknown classes, suite: office31-open}

  - title: Unknowns that first appear after deployment
    source_only: false
    suite: office31-open
    late_unknowns: true
    protocols: held-out
    figures: [known_rejected, unk]
    rows:
      - {title: No labels, budget: 0}
      - {title: 5%}
      - {title: "5%, `known_loss: 0.05`", open_set: {known_loss: 0.05}}
    notes: The pool holds only the 10 known classes, and rejection is on.

  - title: The audit's 90% interval
    source_only: false
    audit: 20
    budget: 50
    rounds: 2
    figures: [coverage, width]
    rows:
      - {title: Office-31 open, suite: office31-open, tasks: tuning}
      - {title: Generated open, suite: generated-open, seeds: 5}
    notes: The width is in points of accuracy. It shrinks with the square root of the audit's size.
