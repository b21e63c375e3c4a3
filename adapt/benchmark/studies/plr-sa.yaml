title: PLR-SA across kinds of features
notes: >-
  Three labelled target examples a class; the rest of the target is scored.
  The [method's page](../methods/plr-sa.md) explains the options and discusses these figures.
method: plr-sa
suite: surf-to-decaf

tables:
  - title: Office-Caltech, SURF → DeCAF6
    source_only: false
    per_task: true
    rows:
      - &svm {title: Target-only SVM, options: {variant: target-svm}}
      - title: Target-only network
        options: {variant: target-network}
        reference: {figure: "88.69", protocol: "paper, nine tasks"}
      - title: PLR-SA
        reference: {figure: "94.98", protocol: "paper, nine tasks; perhaps the best iteration"}
      - &sgd {title: "PLR-SA, SSAN's optimiser", options: {optimiser: sgd}}
      - &reading {title: "PLR-SA, w multiplies the loss", options: {iteration_weight: loss}}
    notes: >-
      These are five of the paper's nine tasks: the other four need DeCAF6 features of amazon and caltech10.
      The paper's text does not say whether its mean is for DeCAF6 or ResNet-50 targets.

  - title: The SHFA split
    suite: shfa
    source_only: false
    rows:
      - *svm
      - {title: Target-only network, options: {variant: target-network}}
      - title: PLR-SA
        reference: {figure: "57.3", protocol: "SHFA (Li et al., TPAMI 2014), the same split"}
      - *sgd
      - *reading
    notes: The split is fixed, so a seed changes only the initial weights and the batches.

  - title: A source of noise, and ablations
    source_only: false
    options: {steps: 150}
    columns:
      - {title: "Office-Caltech, W→D", tasks: webcam->dslr}
      - {title: SHFA split, suite: shfa}
    rows:
      - {title: PLR-SA}
      - {title: Source replaced by noise, noise_source: true}
      - {title: No vote, options: {vote: false}}
      - {title: No conditional alignment (β = 0), options: {conditional_weight: 0}}
      - {title: No implicit semantic term (a = 0), options: {soft_weight: 0}}
      - {title: No adversarial term (γ = 0), options: {adversarial_weight: 0}}
      - {title: No iteration weight (w = 1), options: {iteration_weight: none}}
      - {title: "Other reading: w multiplies the loss", options: {iteration_weight: loss}}
      - {title: No accuracy switch, options: {accuracy_switch: false}}
    notes: >-
      A short schedule, 150 steps in place of 1,000. The control keeps the source's labels and replaces its features
      by Gaussian noise.

  - title: Open set, 6 known and 4 unknown classes
    source_only: false
    known: 6
    tasks: webcam->dslr
    options: {steps: 300}
    figures: [os_star, unk, hos]
    rows:
      - {title: Target-only network, options: {variant: target-network}}
      - {title: PLR-SA}
    notes: W→D at 300 steps. The rule is Acclimate's; the paper has no open set.
