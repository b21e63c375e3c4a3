title: SPL-OSDA
notes: >-
  No figure from the paper on [SPL-OSDA](../methods/spl-osda.md) is known. Its defaults were chosen on A→W, W→A and D→A.
backbone: timm/resnet50.a1_in1k
suite: office31-open
figures: [hos, os_star, unk]

tables:
  - title: Office-31
    per_task: true
    rows:
      - {title: SPL-OSDA, method: spl-osda}
      - {title: OSBP, method: spl-osda, options: {variant: osbp}}
      - title: OSBP, joint batch, learning rate 0.01
        method: spl-osda
        options: {variant: osbp, joint_batch: true, learning_rate: 0.01}
    notes: OSBP appears twice because SPL-OSDA's defaults do not suit it.

  - title: Ablations
    tasks: [amazon->webcam, dslr->amazon]
    method: spl-osda
    source_only: false
    rows:
      - {title: SPL-OSDA}
      - {title: 1. No source term, options: {variant: no-source-term}}
      - {title: 2. No auxiliary classifier, options: {variant: no-auxiliary}}
      - {title: 3. No CMMC, options: {variant: no-cmmc}}
      - {title: 4. No CMMC and no threshold, options: {variant: no-cmmc-no-threshold}}
      - {title: 5. No mixup, options: {variant: no-mixup}}
      - {title: 6. Threshold set to 0.8, open_set: {threshold: 0.8}}

  - title: Fine-tuning the small CNN on the digits
    suite: digits-open
    finetune: true
    source_training: {epochs: 2}
    seeds: 1
    rows:
      - {title: SPL-OSDA, method: spl-osda, options: {epochs: 4, steps: 30}}
    notes: SPL-OSDA trained for 4 epochs of 30 steps a phase.
