title: The default method
notes: >-
  [`auto`](../methods/auto.md) with one set of defaults. They were chosen on the tuning tasks (A→W, W→A and D→A), the
  digits and generated data. Office-31 uses frozen DINOv2-S features unless a row says otherwise.
  [Peers](peers.md) puts it beside the papers and other libraries.
method: auto

tables:
  - title: Office-31
    source_only: false
    protocols: [rest, held-out]
    columns: &groups
      - {title: All tasks}
      - {title: Tuning tasks, tasks: tuning}
      - {title: Other tasks, tasks: others}
    rows:
      - {title: "Closed, source only", method: source-only}
      - {title: "Closed, no labels", budget: 0}
      - {title: "Closed, 2%", budget: 0.02}
      - {title: "Closed, 5%"}
      - {title: "Closed, ResNet-50, source only", method: source-only, backbone: timm/resnet50.a1_in1k}
      - {title: "Closed, ResNet-50, 5%", backbone: timm/resnet50.a1_in1k}
      - {title: "Open, source only", suite: office31-open, method: source-only}
      - {title: "Open, no labels", suite: office31-open, budget: 0}
      - {title: "Open, 5%", suite: office31-open}
    notes: Closed rows give accuracy. Open rows give HOS, with 10 known and 21 unknown classes.

  - title: Digits and generated data
    source_only: false
    columns:
      - {title: Digits, suite: digits}
      - {title: Digits open, suite: digits-open}
      - {title: Generated, suite: generated}
      - {title: Generated open, suite: generated-open}
    rows:
      - {title: Source only, method: source-only}
      - {title: No labels, budget: 0}
      - {title: 5%}

  - title: Calibration and time, with 5% labelled
    source_only: false
    figures: [ece, seconds]
    rows:
      - {title: Office-31}
      - {title: Office-31 open, suite: office31-open}
      - {title: "Office-31, W→A alone: a pool of 2,746", tasks: webcam->amazon}
      - {title: Digits, suite: digits}
      - {title: Generated, suite: generated}
    notes: The times are for one core of an AMD EPYC.

  - title: Unknowns that first appear after deployment
    source_only: false
    suite: office31-open
    late_unknowns: true
    protocols: held-out
    figures: [known_rejected, unk]
    columns: *groups
    rows:
      - {title: Source only, method: source-only}
      - {title: No labels, budget: 0}
      - {title: 5%}
      - {title: "5%, `known_loss: 0.05`", open_set: {known_loss: 0.05}}
      - {title: "5%, `known_loss: 0.1`", open_set: {known_loss: 0.1}}
    notes: The pool holds only the 10 known classes, and rejection is on.

  - title: The audit's 90% interval, with 20 of the labels
    source_only: false
    audit: 20
    budget: 50
    rounds: 2
    figures: [coverage, width]
    rows:
      - {title: Office-31}
      - {title: Office-31 open, suite: office31-open}
      - {title: Digits open, suite: digits-open, seeds: 3}
      - {title: Generated open, suite: generated-open, seeds: 10}
    notes: The width is in points of accuracy. It shrinks with the square root of the audit's size.
