# APCA on MME's full schedule: ResNet-50 fine-tuned for 50,000 steps, closed set. It needs a GPU, and has not been run.
# MME used ResNet-34, and stopped early on three more labels a class. APCA's own settings are not known.
# It asks for nothing: give the labels with --truth and --shots 3, or list them in labels.csv.
backbone:
  name: timm/resnet50.a1_in1k
  image_size: 224
  finetune: true
method:
  name: apca
  options:
    temperature: 0.05
    entropy_weight: 0.1
    prototype_weight: 0.1
    consistency_weight: 1.0
    kld_weight: 0.1
    confidence: 0.95
    prototype_rate: 0.1
    steps: 50000
    batch_size: 24
    learning_rate: 0.01 # The backbone's is 0.001.
    weight_decay: 0.0005
query:
  budget: 0
open_set:
  enabled: false
