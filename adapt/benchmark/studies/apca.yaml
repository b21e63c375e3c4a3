title: APCA
notes: >-
  No figure from the paper on [APCA](../methods/apca.md) is known. Its options were tried on W→A only.
backbone: timm/resnet50.a1_in1k
suite: office31-few-shot
method: apca

tables:
  - title: Office-31, 3 shots
    per_task: true
    rows:
      - {title: S+T, options: {variant: s+t}}
      - {title: ENT, options: {variant: ent}}
      - {title: MME, options: {variant: mme}}
      - {title: APCA}

  - title: Ablations
    source_only: false
    rows:
      - {title: MME, options: {variant: mme}}
      - {title: MME + prototypes, options: {consistency_weight: 0}}
      - {title: MME + consistency, options: {prototype_weight: 0}}
      - {title: No KLD term, options: {kld_weight: 0}}
      - {title: APCA}

  - title: Fine-tuning the small CNN on the digits
    suite: digits
    finetune: true
    source_training: {epochs: 2}
    shots: 3
    seeds: 1
    options: {steps: 300}
    rows:
      - {title: S+T, options: {variant: s+t}}
      - {title: APCA}
