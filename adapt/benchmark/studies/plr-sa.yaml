title: PLR-SA across kinds of features
notes: The defaults of [PLR-SA](../methods/plr-sa.md) were chosen on these tasks, with other seeds.
method: plr-sa
suite: surf-to-decaf

tables:
  - title: Office-Caltech
    source_only: false
    per_task: true
    rows:
      - &svm {title: Target-only SVM, options: {variant: target-svm}}
      - title: Target-only network
        options: {variant: target-network}
        reference: {figure: "88.69", protocol: "paper, nine tasks"}
      - title: PLR-SA
        reference: {figure: "94.98", protocol: "paper, nine tasks; perhaps the best iteration"}
    notes: The paper's other four tasks need features that we lack.

  - title: The SHFA split
    suite: shfa
    source_only: false
    rows:
      - *svm
      - {title: Target-only network, options: {variant: target-network}}
      - title: PLR-SA
        reference: {figure: "57.3", protocol: "Li et al., TPAMI 2014, the same split"}

  - title: Ablations
    source_only: false
    tasks: [caltech10->dslr, webcam->dslr]
    rows:
      - {title: PLR-SA}
      - {title: No conditional alignment, options: {conditional_weight: 0}}
      - {title: q/Q weights the pseudo-labels, options: {iteration_weight: pseudo-labels}}
      - {title: Source replaced by noise, noise_source: true}

  - title: Open set
    source_only: false
    known: 6
    tasks: webcam->dslr
    figures: [os_star, unk, hos]
    rows:
      - {title: Target-only network, options: {variant: target-network}}
      - {title: PLR-SA}
