title: "`auto` beside the papers and other libraries"
notes: >-
  Every method gets the same frozen features, and keeps its defaults. [The manual](README.md#peers) gives the peers'
  settings.

tables:
  - title: The same settings for all
    protocols: held-out
    seeds: 1
    columns:
      - {title: Closed 5%, suite: office31}
      - {title: Closed 0%, suite: office31, budget: 0}
      - {title: Open 5%, suite: office31-open}
      - {title: Open 0%, suite: office31-open, budget: 0}
    rows:
      - {title: "`auto`", method: auto}
      - {title: SDM, method: sdm}
      - {title: LCAL, method: lcal, rounds: 1}
      - {title: SPL-OSDA, method: spl-osda}
      - {title: Logistic + margin, method: logistic, strategy: margin}
      - {title: skada CORAL, method: skada-coral}

  - title: "`auto` in each paper's own setting"
    source_only: false
    method: auto
    backbone: timm/resnet50.a1_in1k
    rows:
      - {title: "SDM's: closed, 5%", suite: office31}
      - {title: "LCAL's: 11 unknown classes, no source data", suite: office31-open-11, source_free: true, rounds: 1}
      - {title: "SPL-OSDA's: 21 unknown classes, no labels", suite: office31-open, budget: 0}
      - {title: "APCA's: 3 shots", suite: office31-few-shot}
      - {title: "PLR-SA's: SURF → DeCAF6 features", suite: surf-to-decaf}
      - {title: "PLR-SA's: the SHFA split", suite: shfa}
    notes: >-
      The first tables of [SDM](sdm.md), [LCAL](lcal.md), [SPL-OSDA](spl-osda.md), [APCA](apca.md) and
      [PLR-SA](plr-sa.md) have the same protocols.
