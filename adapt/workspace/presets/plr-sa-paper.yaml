# PLR-SA's full recipe: a closed set, wide encoders and 3,000 full-batch SGD steps. Add --shots 3.
method:
  name: plr-sa
  options:
    optimiser: sgd
    steps: 3000
    batch_size: null
    hidden_size: null
    detach_teacher: false
query:
  budget: 0
open_set:
  enabled: false
