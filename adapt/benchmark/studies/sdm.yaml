title: SDM
notes: >-
  The paper on [SDM](../methods/sdm.md#results) fine-tunes the backbone, and scores queried images too.
backbone: timm/resnet50.a1_in1k
method: sdm

tables:
  - title: Office-31
    per_task: true
    rows:
      - title: SDM
        reference: {figure: "92.0; 91.3", protocol: "paper, fine-tuned: best epoch; last epoch of the authors' logs"}

  - title: Against random selection
    protocols: held-out
    per_task: true
    plot: true
    rows:
      - title: SDM
      - {title: "SDM's loss, random selection", strategy: random}

  - title: Variants
    backbone: facebook/dinov2-small
    tasks: [webcam->amazon, dslr->amazon]
    protocols: held-out
    rows:
      - title: Released (the default)
      - {title: SDM, options: {variant: sdm}}
      - {title: SDM-A, options: {variant: sdm-a}}
      - {title: SDM-G, options: {variant: sdm-g}}
      - {title: SDM-AG, options: {variant: sdm-ag}}
      - {title: "SDM-AG with eq. 7 as printed", options: {variant: sdm-ag, loss: printed}}

  - title: Fine-tuning the small CNN on the digits
    suite: digits
    finetune: true
    seeds: 1
    source_training: {epochs: 2}
    rows:
      - {title: SDM, options: {epochs: 10, first_selection: 2, selection_interval: 1}}
    notes: SDM trained for 10 epochs instead of 40.

  - title: Fine-tuning ResNet-18
    backbone: timm/resnet18.a1_in1k
    finetune: true
    tasks: amazon->webcam
    classes: 5
    per_class: 30
    image_size: 64
    seeds: 1
    budget: 10
    rounds: 2
    source_training: {epochs: 2, batch_size: 24}
    rows:
      - {title: SDM, options: {epochs: 10, first_selection: 3, selection_interval: 2, min_steps: 1, batch_size: 24}}
    notes: SDM trained for 60 steps, and source-only for 30.
