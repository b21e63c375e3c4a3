title: SigLIP-B and class names
notes: >-
  [`auto`](../methods/auto.md) from photos, in int8 at 224 pixels, with 5% labelled unless a title says otherwise.
  Closed sets give accuracy, and open sets give HOS. SigLIP was trained on images from the web, which
  may have included these public sets, so expect less on private data. The backbone is fixed here, and not chosen by the answers.
method: auto
precision: int8
protocols: held-out
backbone: google/siglip-base-patch16-224

tables:
  - title: With a source
    source_only: false
    rows:
      - {title: Grocery, suite: grocery}
      - {title: "Grocery, open", suite: grocery-open}
      - {title: "Waste, open", suite: waste-open}
      - {title: Characters, suite: characters}
      - {title: Office-31}
      - {title: "Office-31, open", suite: office31-open}
      - {title: "Office-31, open, no labels", suite: office31-open, budget: 0}

  - title: Class names
    source_only: false
    columns:
      - {title: "Names alone, no labels", names: alone, budget: 0}
      - {title: Names alone, names: alone}
      - {title: "Source and names, no labels", budget: 0}
      - {title: "Source and codes, no labels", names: codes, budget: 0}
    rows:
      - {title: Grocery, suite: grocery}
      - {title: Characters, suite: characters}
