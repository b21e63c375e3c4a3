title: "`auto` beside the papers and other libraries"
notes: >-
  Every method gets the same frozen features, and keeps its defaults. `logistic` asks by scikit-activeml's margin sampling;
  [the manual](README.md#peers) gives the peers' settings.

tables:
  - title: The same settings for all
    protocols: held-out
    columns:
      - {title: Closed 5%, suite: office31}
      - {title: Closed 5% ResNet-50, suite: office31, backbone: &resnet timm/resnet50.a1_in1k}
      - {title: Closed 2%, suite: office31, budget: 0.02}
      - {title: Closed 0%, suite: office31, budget: 0}
      - {title: Open 5%, suite: office31-open}
      - {title: Open 0%, suite: office31-open, budget: 0}
      - {title: Digits 5%, suite: digits}
      - {title: Digits open 5%, suite: digits-open}
    rows:
      - {title: "`auto`", method: auto}
      - {title: "`auto`, seed 0", method: auto, seeds: 1}
      - {title: SDM, method: sdm, seeds: 1}
      - {title: LCAL, method: lcal, rounds: 1, seeds: 1}
      - {title: SPL-OSDA, method: spl-osda, seeds: 1}
      - {title: Logistic + margin, method: logistic, strategy: margin, seeds: 1}
      - {title: skada CORAL, method: skada-coral, seeds: 1}
    notes: >-
      The rows with no ± are seed 0 alone, so compare them with `auto`'s seed 0. APCA and PLR-SA are made for a few
      labels in every class, and stand below in their own settings.

  - title: SDM's setting
    backbone: *resnet
    protocols: held-out
    rows:
      - {title: "`auto`", method: auto}
      - {title: SDM, method: sdm}

  - title: LCAL's setting, with no source data
    suite: office31-open-11
    backbone: *resnet
    source_free: true
    rounds: 1
    protocols: [rest, held-out]
    rows:
      - {title: "`auto`", method: auto}
      - {title: LCAL, method: lcal}

  - title: SPL-OSDA's setting, with no labels
    suite: office31-open
    backbone: *resnet
    budget: 0
    rows:
      - {title: "`auto`", method: auto}
    notes: "[SPL-OSDA's first table](spl-osda.md) has the same protocol."

  - title: APCA's setting, with 3 shots
    suite: office31-few-shot
    backbone: *resnet
    rows:
      - {title: "`auto`", method: auto}
      - {title: APCA, method: apca}

  - title: PLR-SA's setting, with features of unequal sizes
    source_only: false
    columns:
      - {title: SURF → DeCAF6, suite: surf-to-decaf}
      - {title: SHFA split, suite: shfa}
    rows:
      - {title: "`auto`", method: auto}
      - {title: PLR-SA, method: plr-sa}
