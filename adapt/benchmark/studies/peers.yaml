title: "`auto` beside the papers and other libraries"
notes: >-
  Every method gets the same frozen features, and keeps its defaults. [The manual](README.md#peers) gives the peers'
  settings.

tables:
  - title: The same settings for all
    protocols: held-out
    seeds: 1
    tasks: [amazon->webcam, webcam->amazon]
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

  - title: Features of different kinds
    source_only: false
    method: auto
    rows:
      - {title: SURF → DeCAF6 features, suite: surf-to-decaf}
      - {title: The SHFA split, suite: shfa}
    notes: This is `auto` under the protocols of [PLR-SA's page](plr-sa.md).
