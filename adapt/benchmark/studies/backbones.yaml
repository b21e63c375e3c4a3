title: Backbones, class names and tuning
notes: >-
  [`auto`](../methods/auto.md) from photos, in int8 at 224 pixels, with 5% labelled unless a title says otherwise.
  Closed sets give accuracy, and open sets give HOS. SigLIP and DINOv2 were trained on images from the web, which
  may have included these public sets, so expect less on private data.
method: auto
precision: int8
protocols: held-out

tables:
  - title: The default, beside each candidate alone
    source_only: false
    columns:
      - {title: "`auto`", backbone: auto}
      - {title: SigLIP-B, backbone: &siglip google/siglip-base-patch16-224}
      - {title: DINOv2-S, backbone: facebook/dinov2-small}
      - {title: DINOv2-S+layers, backbone: facebook/dinov2-small+layers}
    rows:
      - {title: Grocery, suite: grocery}
      - {title: "Grocery, open", suite: grocery-open}
      - {title: "Waste, open", suite: waste-open}
      - {title: Characters, suite: characters}
      - {title: Office-31}
      - {title: "Office-31, open", suite: office31-open}
      - {title: "Office-31, open, no labels", suite: office31-open, budget: 0}

  - title: Class names, with SigLIP-B
    source_only: false
    backbone: *siglip
    columns:
      - {title: "Names alone, no labels", names: alone, budget: 0}
      - {title: Names alone, names: alone}
      - {title: "Source and names, no labels", budget: 0}
      - {title: "Source and codes, no labels", names: codes, budget: 0}
    rows:
      - {title: Grocery, suite: grocery}
      - {title: Characters, suite: characters}

  - title: Tuning DINOv2-S, with 20% labelled
    source_only: false
    backbone: facebook/dinov2-small
    budget: 0.2
    columns:
      - {title: Frozen}
      - {title: Tuned, finetune: true, figures: [headline, seconds]}
    rows:
      - {title: Characters, suite: characters}
      - {title: "Grocery, 140 pixels", suite: grocery, image_size: 140, seeds: 1}
      - {title: "Waste, 98 pixels", suite: waste, image_size: 98, seeds: 1}
      - {title: "Office-31, webcam → amazon, 98 pixels", tasks: webcam->amazon, image_size: 98, seeds: 1}
    notes: With tuning, the CPU time is that of the whole run. All rows but the first have one seed.
