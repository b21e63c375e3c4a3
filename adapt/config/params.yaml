version: 1
seed: 0
device: auto            # auto, cpu or cuda
cluster:                # a Ray cluster's address, to embed there; empty is this machine

data:
  source:               # a folder with a subfolder for each class, a table of files and labels, or features
  source_model:         # in place of the source: your own classifier, or a workspace's source model
  architecture:         # of a state dict, such as resnet18
  preprocessing: {}     # that classifier's size, crop, mean, std and channels, if not its architecture's
  classes:              # a file of class names, each with an optional description
  target:               # the new images, or a feature file
  truth:                # the target's labels: the rounds are then simulated and scored
  test:                 # a labelled target set that is only ever scored
  file_column:          # a table's columns, if they have unusual names
  label_column:
  known:                # keep only these source classes: a list, or a count of the first ones
  new_classes: []       # classes that the source lacks, to be learnt from labels.csv
  renamed: {}           # old name: new name; `acclimate classes` fills it in
  dataset:              # a public data set; the paths above are then names of its domains
  copy:                 # your folder or archive of that data set, in place of a download

backbone:
  # auto, fast, a Hugging Face name, a local folder, or small-cnn.
  name: auto
  image_size:           # empty is the backbone's own
  precision: auto       # auto takes int8 where it agrees with fp32; or int8, or fp32
  replace: false        # whether auto works on this backbone, and not on the source model's own
  finetune: false       # train the backbone too
  flip: true            # whether a mirrored image keeps its class

source_training:
  epochs: 20
  batch_size: 64
  learning_rate: 0.01

method:
  name: auto            # auto, source-only, sdm, lcal, spl-osda, apca or plr-sa
  options: {}

query:
  budget: 0.05          # below 1 a share of the pool, else a count; 0 asks nothing
  rounds: 5
  strategy:             # empty is the method's own
  audit: 0              # how many labels of the budget go to a random sample that estimates accuracy, or auto
  shots:                # in place of the budget: this many labels a class, from the truth
  sample: 10000         # how many images of a larger pool each round looks at

open_set:
  enabled: true         # false never answers "unknown"
  precision:            # such as 0.95: answers that are not certain enough get `review: true`
  known_loss:           # the share of known images that you accept losing; empty is automatic
  threshold:            # a fixed cut on known_score
  rule:                 # empty is the method's own
