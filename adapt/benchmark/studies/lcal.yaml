title: LCAL
notes: >-
  The paper on [LCAL](../methods/lcal.md) fine-tunes the backbone, and may score queried images.
backbone: timm/resnet50.a1_in1k
suite: office31-open-11
method: lcal
source_free: true
rounds: 1

tables:
  - title: Office-31
    protocols: [rest, held-out]
    per_task: true
    rows:
      - title: LCAL
        reference: {figure: 91.2 to 92.2, protocol: "paper, fine-tuned; implied by its text"}
      - {title: "Random selection, with spreading", strategy: random}
      - title: Random selection, no spreading
        strategy: random
        options: {spread: false}
        reference: {figure: "82.6", protocol: "paper, fine-tuned"}

  - title: Losses and options
    tasks: &cheap [amazon->webcam, amazon->dslr]
    figures: [os_star, unk, hos]
    rows:
      - title: LCAL
      - {title: No L_unk, options: {unknown_loss: false}}
      - {title: No L_kn, options: {label_loss: false}}
      - {title: No L_im, options: {information_loss: false}}
      - {title: No spreading, options: {spread: false}}
      - {title: Spread answers count as answers, options: {trust_spread: true}}
      - {title: δ fixed at 0.5, options: {entropy_threshold: 0.5}}
      - {title: The head is trained too, options: {train_head: true}}
      - {title: No labels, budget: 0}

  - title: Readings of the selection, and other strategies
    tasks: *cheap
    protocols: held-out
    rows:
      - title: LCAL
      - {title: The most ambiguous member of each cluster, options: {pick: ambiguous}}
      - {title: 0.3 n clusters, options: {cluster_share: 0.3}}
      - {title: "Least confidence, no spreading", strategy: least-confidence, options: &alone {spread: false}}
      - {title: "Entropy, no spreading", strategy: entropy, options: *alone}
      - {title: "Margin, no spreading", strategy: margin, options: *alone}
      - {title: "k-means, no spreading", strategy: k-means, options: *alone}
      - {title: "Core-set, no spreading", strategy: core-set, options: *alone}
      - {title: "BADGE, no spreading", strategy: badge, options: *alone}

  - title: Fine-tuning the small CNN on the digits
    suite: digits-open
    finetune: true
    seeds: 1
    source_training: {epochs: 2}
    figures: [os_star, unk, hos]
    rows:
      - {title: LCAL, options: {epochs: 8}}
    notes: LCAL trained for 8 epochs instead of 15.
